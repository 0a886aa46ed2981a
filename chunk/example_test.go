package chunk_test

import (
	"fmt"
	"log"

	"github.com/parquetfs/parquetfs/chunk"
)

// Dropping the first hundred rows of a column leaves later pages as they were.
func ExampleColumn() {
	for _, firstRow := range []int{0, 100} {
		column, err := chunk.NewColumn(chunk.Options{Min: 4 << 10, Max: 16 << 10}, false, false)
		if err != nil {
			log.Fatal(err)
		}
		var pageStarts []int
		for row := firstRow; row < 8000; row++ {
			if column.Feed(0, 0, fmt.Appendf(nil, "row %d", row)) {
				pageStarts = append(pageStarts, row)
			}
		}
		fmt.Println(pageStarts)
	}
	// Output:
	// [1391 2184 3346 4185 4821 5519 6409 7663]
	// [1391 2184 3346 4185 4821 5519 6409 7663]
}
