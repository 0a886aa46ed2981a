// Bench measures parquetfs beside squashfuse_ll, the kernel's squashfs, mksquashfs,
// pyarrow, DuckDB and go-fuse's loopback example, and prints a Markdown table of the results.
//
//	go run ./bench                      everything but the long tests
//	go run ./bench -list                the tests' names
//	go run ./bench -run 'tar|pack' -n 3
//
// It builds parquetfs from this checkout and drives only its command line.
// Contenders take turns, each on a fresh mount with its image in the page cache
// and an empty cache directory, and each figure is a median. A slow test gets fewer
// runs, and its row says how many. Only ratios carry from one benchmark to the next.
//
// $PARQUETFS_PYTHON names a python that has pyarrow and duckdb. The work directory keeps
// workloads and images between runs, and needs about 20 GiB, or 45 with -long. The exit status is
// 1 if a test could not be run or missed its target.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

func main() {
	log.SetFlags(0)
	if err := runBenchmarks(); err != nil {
		log.Fatal("bench: ", err)
	}
}

func runBenchmarks() error {
	b := &bench{}
	pattern := flag.String("run", "", "run only the tests whose names match this `regexp`")
	repetitions := flag.Int("n", 7, "take the median of at most this many runs")
	list := flag.Bool("list", false, "list the chosen tests and stop")
	long := flag.Bool("long", false, "include the tests of 5,000,000 files")
	noPeers := flag.Bool("no-peers", false, "measure parquetfs alone")
	flag.BoolVar(&b.verbose, "v", false, "print each command and each figure")
	flag.StringVar(&b.work, "work", "/var/tmp/parquetfs-bench", "keep workloads and images in this `directory`")
	flag.StringVar(&b.program, "bin", "", "measure this `program` instead of building parquetfs")
	flag.Parse()
	chosen, err := regexp.Compile(*pattern)
	if err != nil {
		return err
	}
	if *repetitions < 1 || flag.NArg() > 0 {
		return errors.New("-n must be at least 1, and tests are chosen with -run")
	}
	tests := slices.DeleteFunc(b.tests(), func(t test) bool { return !chosen.MatchString(t.name) || t.long && !*long })
	if len(tests) == 0 {
		return errors.New("no test matches; see -list -long")
	}
	if *list {
		for _, t := range tests {
			fmt.Printf("%-26s %s\n", t.name, t.title)
		}
		return nil
	}
	b.work, err = filepath.Abs(b.work)
	if err != nil {
		return err
	}
	unlock, err := b.lock()
	if err != nil {
		return err
	}
	defer unlock()

	fmt.Printf("%s, %d cores, %s\n\n", procField("cpuinfo", "model name"), runtime.NumCPU(), runtime.Version())
	fmt.Println("| Test | What | Runs | parquetfs | Against | Its figure | Ratio | Target | Verdict |")
	fmt.Println("|---|---|--:|--:|---|--:|--:|---|---|")
	// A reader that is blocked in the kernel must not hold up another.
	runtime.GOMAXPROCS(runtime.NumCPU() + mostReaders)
	var short []string
	for _, t := range tests {
		if *noPeers {
			t.baselines = slices.DeleteFunc(t.baselines, func(r baseline) bool { return r.peer })
		}
		if !t.report(os.Stdout, b.measure(t, *repetitions)) {
			short = append(short, t.name)
		}
	}
	if len(short) > 0 {
		return fmt.Errorf("failed or missed: %s", strings.Join(short, " "))
	}
	return nil
}

// patience is how long a test may take before it starts no more rounds. Making its
// inputs does not count.
const patience = 30 * time.Second

// measure returns parquetfs's median, then each baseline's.
func (b *bench) measure(t test, repetitions int) []figure {
	contenders := append([]baseline{{name: "parquetfs", measure: t.ours}}, t.baselines...)
	if t.exact {
		repetitions = 1
	}
	samples := make([][]float64, len(contenders))
	figures := make([]figure, len(contenders))
	start, making := time.Now(), b.making
	for round := range repetitions {
		// A median is best taken from an odd number.
		if round%2 == 1 && time.Since(start)-(b.making-making) > patience {
			break
		}
		// Whoever goes first warms the inputs for the rest, so they take turns at it.
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			c := contenders[i]
			if figures[i].failed {
				continue
			}
			value, err := b.inScratch(c.measure)
			if err != nil {
				log.Printf("%s, %s: %v", t.name, c.name, err)
				figures[i].failed = true
				continue
			}
			b.trace("%s, %s: %s", t.name, c.name, t.format(figure{value: value}))
			samples[i] = append(samples[i], value)
			figures[i] = figure{value: median(samples[i]), runs: len(samples[i])}
		}
	}
	return figures
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
