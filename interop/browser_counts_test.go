package interop

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

// counts is the answer to format=json.
type counts struct {
	Rows    int
	Columns []struct {
		Name           string
		Ranges, Values []struct {
			Count int
			Where string
		}
	}
}

func fetch(t *testing.T, target string) []byte {
	t.Helper()
	response := testutil.Must(http.Get(target))
	defer response.Body.Close()
	body := testutil.Must(io.ReadAll(response.Body))
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s: %s", target, response.Status, body)
	}
	return body
}

func TestServeCountsAndSortsAsDuckDBDoes(t *testing.T) {
	cli, python := clitest.New(t), testutil.Python(t)
	runScript(t, cli, python, nil, "counts.py")
	top := cli.Serve("--name", "{label}/{name}", "repo").URL
	overview := func(folder string, query url.Values) counts {
		return parse[counts](t, fetch(t, top+folder+"?format=json&"+query.Encode()))
	}
	var queries, ours []string
	count := func(got int, conditions ...string) {
		// DuckDB's label is text, and has no numbers.
		queries = append(queries, strings.ReplaceAll("select count(*) from t where ("+strings.Join(conditions, ") and (")+")", "label = -1", "label = '-1'"))
		ours = append(ours, fmt.Sprint(got))
	}
	for _, c := range []struct{ folder, where, search, sql string }{
		{where: "true"},
		{where: "label = 'dog' or single > 0.5"},
		{where: "late = 'a'"},
		{where: "late is null and not ok", folder: "train/cat/", sql: "label = 'cat'"},
		{where: "stars < 0", search: "éTÉ", sql: "caption like 'Été%'"},
	} {
		o := overview(c.folder, url.Values{"where": {c.where}, "q": {c.search}})
		filter := slices.DeleteFunc([]string{c.where, c.sql}, func(s string) bool { return s == "" })
		count(o.Rows, filter...)
		var columns []string
		for _, facet := range o.Columns {
			columns = append(columns, facet.Name)
			sum := 0
			for _, bucket := range slices.Concat(facet.Ranges, facet.Values) {
				sum += bucket.Count
				count(bucket.Count, append(filter, bucket.Where)...)
				if c.where == "true" {
					count(overview("", url.Values{"where": {bucket.Where}}).Rows, bucket.Where) // a click on it
				}
			}
			if sum != o.Rows {
				t.Errorf("%s: %s shares out %d of %d rows", c.where, facet.Name, sum, o.Rows)
			}
		}
		slices.Sort(columns)
		if got := strings.Join(columns, ","); got != "camera.iso,day,double,label,late,my source,ok,price,single,stars,width" {
			t.Errorf("%s: counted %s", c.where, got)
		}
	}

	linked := regexp.MustCompile(`>(\d+\.jpg)<`)
	flat := cli.Serve("repo").URL
	for _, column := range []string{"label", "caption", "ok", "width", "single", "double", "price", "day", "late", "camera.iso", "file_name"} {
		for _, order := range []string{"asc", "desc"} {
			var names []string
			for _, match := range linked.FindAllSubmatch(fetch(t, flat+"?where=stars+%3D+1&sort="+column+"&order="+order), -1) {
				names = append(names, string(match[1]))
			}
			queries = append(queries, fmt.Sprintf("select string_agg(file_name, ' ' order by %s %s nulls last, file_name) from t where stars = 1", column, order))
			ours = append(ours, strings.Join(names, " "))
		}
	}

	theirs := parse[[]string](t, runScript(t, cli, python, testutil.Must(json.Marshal(queries)), "counts.py"))
	for i, query := range queries {
		if ours[i] != theirs[i] {
			t.Errorf("%s\ngot  %.200s\nwant %.200s", query, ours[i], theirs[i])
		}
	}
	t.Logf("compared %d answers", len(queries))
}
