package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
)

func TestTheFirstScreenOfMountsHelpHasWhatMostPeopleNeed(t *testing.T) {
	lines := strings.Split(clitest.New(t).Must("mount", "--help").Stdout, "\n")
	contains(t, strings.Join(lines[:24], "\n"),
		"SOURCE... DIR", "a Parquet file, a folder of them", "parquetfs mount photos.parquet mnt", "hf://",
		"parquetfs unmount DIR", "parquetfs commit DIR",
		" --rw  ", " --foreground  ", " --name TEMPLATE", " --where EXPR", " --sidecar EXT", " --metadata  ", " --snapshot ID", " --column PATH")
}

func TestEveryHelpFitsEightyColumnsAndHasAnExampleOnItsFirstScreen(t *testing.T) {
	root := newApp(newConsole(os.Stdout, os.Stderr)).root
	for _, command := range append(root.Commands(), root) {
		lines := strings.Split(helpText(command), "\n")
		for _, line := range lines {
			if len(line) > 80 {
				t.Errorf("%s: this line has %d columns: %s", command.Name(), len(line), line)
			}
		}
		if command != root {
			_, examples, _ := strings.Cut(strings.Join(lines[:min(24, len(lines))], "\n"), "Examples:\n")
			contains(t, examples, command.CommandPath()+" ")
		}
	}
}

// exampleFiles makes all that the examples name, in a folder that has the fruit dataset.
const exampleFiles = `
	parquetfs extract --name '{label}/{name}' --sidecar txt=caption dataset/data/train-*.parquet images
	printf 'file_name,score\ndata/train/tr0.png,0.1\n' > scores.csv
	parquetfs edit --from scores.csv --rename-class label:apple=cat --rename-class label:pear=kitten dataset
	mkdir -p photos/2024/june papers project mnt
	cp images/apple/tr0.png photos/2024/cat.jpg
	parquetfs pack photos photos.parquet
	parquetfs pack --external-threshold 0 photos videos.parquet
	echo k1=000102030405060708090a0b0c0d0e0f > keys.txt
	chmod 600 keys.txt
	cp scores.csv papers
	parquetfs pack --keys keys.txt --footer-key k1 papers secret.parquet
	for draft in 1 2 3 4; do
		echo $draft > project/README.md
		parquetfs pack --history --force project project.parquet
		cp project.parquet tuesday.parquet
		[ $draft -gt 1 ] || cp project.parquet monday.parquet
	done
	rmdir mnt`

// exampleShell has what the examples of completion and help expect of a user's shell.
const exampleShell = `
	fpath=(. .)
	mkdir -p ~/.config/fish/completions
	man() { grep '^.TH PARQUETFS'; }
`

func TestEveryExampleWorks(t *testing.T) {
	files := clitest.New(t)
	testutil.Check(t, os.CopyFS(files.Path("dataset"), os.DirFS(testutil.Testdata("edits", "fruit"))))
	files.Shell(exampleFiles)
	hubtest.Start(t).PushFolder("main", files.Path("dataset"))
	web := httptest.NewServer(http.FileServer(http.Dir(files.Dir)))
	t.Cleanup(web.Close)
	onLoopback := strings.NewReplacer("https://example.org", web.URL, "hf://datasets/OWNER/NAME", hubtest.URI, "--listen 8080", "--listen 0")

	for _, command := range newApp(newConsole(os.Stdout, os.Stderr)).root.Commands() {
		for example := range strings.Lines(command.Example) {
			t.Run(command.Name(), func(t *testing.T) {
				cli := clitest.New(t)
				cli.Shell("cp -a " + naming.ShellWord(files.Dir) + "/. .")
				runExample(t, cli, command.Name(), onLoopback.Replace(strings.TrimSpace(example)))
			})
		}
	}
}

func runExample(t *testing.T, cli *clitest.CLI, command, example string) {
	// The shell takes the quotes off.
	words := func() []string {
		printed := cli.Shell("printf '%s\\n' " + example).Stdout
		return strings.Split(strings.TrimSpace(printed), "\n")
	}
	switch command {
	case "mount":
		args := words()
		mount := cli.MountAt(args[len(args)-1], args[2:len(args)-1]...)
		if len(testutil.Must(os.ReadDir(mount.Dir))) == 0 {
			t.Errorf("%s: the mount is empty", example)
		}
		return
	case "serve":
		cli.Serve(words()[2:]...)
		return
	case "pack":
		args := words()
		testutil.Check(t, os.RemoveAll(cli.Path(args[len(args)-1])))
	case "extract":
		cli.Shell("rm -r photos images")
	case "prune": // it would have to read this neighbour, to see which external files that uses
		cli.Shell("rm secret.parquet")
	case "status", "commit", "discard", "unmount":
		write(t, cli.MountAt("mnt", "--rw", "photos.parquet").Path("2024", "notes.txt"), "a note")
	}
	if said := cli.Shell(exampleShell + example).Stderr; strings.Contains(said, "warning") {
		t.Errorf("%s: %s", example, said)
	}
}
