package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func TestBashCompletes(t *testing.T) {
	t.Parallel()
	// The script has the bash-completion package split the line, which few build machines have.
	const split = `_get_comp_words_by_ref() { words=("${COMP_WORDS[@]}") cword=$COMP_CWORD cur=${COMP_WORDS[-1]} prev=${COMP_WORDS[-2]}; }`
	cli := clitest.New(t)
	for words, want := range map[string]string{
		"un": "unmount", "pack --code": "--codec", "pack --codec z": "zstd", "pack --format=hug": "huggingface", "completion f": "fish",
		"ls --keys x": "", "mount -o ro,allow_other --self-refs i": "inherited", "t.parquet m": "",
	} {
		got := cli.Shell(`set +eu; source <(parquetfs completion bash); ` + split + `; COMP_WORDS=(parquetfs ` + words + `)
			COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); __start_parquetfs; echo -n "${COMPREPLY[*]}"`).Stdout
		if got != want {
			t.Errorf("%s: got %q, want %q", words, got, want)
		}
	}
}

func TestFishCompletes(t *testing.T) {
	t.Parallel()
	testutil.Need(t, "fish")
	contains(t, clitest.New(t).Shell(`touch table.parquet; fish -c 'parquetfs completion fish | source
		complete -C "parquetfs un"; complete -C "parquetfs ta"; complete -C "parquetfs pack --codec z"; complete -C "parquetfs mount --allow-o"'`).Stdout,
		"unmount\t", "table.parquet", "zstd\n", "--allow-other\t")
}

func TestZshCompletes(t *testing.T) {
	t.Parallel()
	testutil.Need(t, "zsh")
	cli := clitest.New(t)
	write(t, cli.Path("_parquetfs"), cli.Must("completion", "zsh").Stdout)
	// Completion needs a terminal. The function then prints the line as completed.
	write(t, cli.Path("type.zsh"), `zmodload zsh/zpty
		zpty shell zsh -f -i
		zpty -w shell 'fpath=($PWD $fpath); autoload compinit; compinit -u -D; parquetfs() { if [[ $1 = __complete ]] { command parquetfs "$@" } else { print -r "got:$*" >> typed } }; print rea""dy'
		zpty -r shell line '*ready*'
		for typed in $'unm\t' $'pack --code\tzs\t' $'ls --self-refs inh\t' '; exit'; do zpty -w shell "parquetfs $typed"; done
		zpty -r shell > /dev/null; cat typed`)
	contains(t, cli.Shell("zsh -f type.zsh").Stdout, "got:unmount\n", "got:pack --codec zstd\n", "got:ls --self-refs inherited\n")
}

func TestManPageRenders(t *testing.T) {
	t.Parallel()
	testutil.Need(t, "man")
	r := clitest.New(t).Shell("parquetfs help --man | MANWIDTH=200 man --warnings -l -")
	contains(t, r.Stdout, "extract [FLAGS] SOURCE DIR [PATH...]", "--self-ref-threshold SIZE", ".NAME.parquetfs/", "EXIT STATUS")
	if strings.Contains(r.Stderr, "troff") {
		t.Error(r.Stderr)
	}
}

func TestOnlyATerminalGetsEscapedNames(t *testing.T) {
	t.Parallel()
	testutil.Need(t, "script")
	cli := clitest.New(t)
	const name = "a\x1b[2J\u009b\xff"
	write(t, cli.Path("src", name), "")
	cli.Must("pack", "src", "t.parquet")
	if got := cli.Must("ls", "t.parquet").Stdout; got != name+"\n" {
		t.Errorf("a pipe got %q", got)
	}
	contains(t, cli.Must("ls", "--json", "t.parquet").Stdout, `%FF","raw_path":"YRtbMkrCm/8="`)

	cli.Must("extract", "t.parquet", "out")
	shown := cli.Shell(`script -qc 'parquetfs ls -l t.parquet; parquetfs ls --json t.parquet; parquetfs extract t.parquet out' /dev/null`).Stdout
	if strings.Count(shown, `a\x1b[2J\u009b\xff`) != 2 || strings.Contains(shown, "\x1b[2J") || strings.Contains(shown, "\u009b") {
		t.Errorf("a terminal got %q", shown)
	}
}

func TestAClosedPipeIsQuietAndAFullDiskIsNot(t *testing.T) {
	t.Parallel()
	cli := packSample(t)
	if r := cli.Shell("parquetfs cat t.parquet media/c.bin | head -c 1 >/dev/null || true"); r.Stderr != "" {
		t.Errorf("said %q", r.Stderr)
	}
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	testutil.Check(t, err)
	defer full.Close()
	for _, args := range [][]string{{"cat", "t.parquet", "notes.txt"}, {"ls", "t.parquet"}, {"diff", "t.parquet", "t.parquet"}} {
		command := cli.Command(args...)
		command.Stdout = full
		fails(t, cli.Finish(command), "no space left")
	}
}

func TestInterruptingLeavesNothing(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	write(t, cli.Path("src", "huge"), "")
	testutil.Check(t, os.Truncate(cli.Path("src", "huge"), 250<<30))
	testutil.Check(t, os.Mkdir(cli.Path("out"), 0o755))
	entries := func() int {
		found, err := os.ReadDir(cli.Path("out"))
		testutil.Check(t, err)
		return len(found)
	}
	pack := cli.Command("pack", "--codec", "gzip", "src", "out/t.parquet") // zstd would pass over the hole at once
	testutil.Check(t, pack.Start())
	eventually(t, "pack to open its input", func() bool { return hasOpen(pack.Process.Pid, cli.Path("src", "huge")) })
	testutil.Check(t, pack.Process.Signal(syscall.SIGINT))
	if err := pack.Wait(); pack.ProcessState.ExitCode() != exitFailed || entries() != 0 {
		t.Errorf("%v, with %d entries left", err, entries())
	}
}

func hasOpen(pid int, path string) bool {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	return slices.ContainsFunc(links, func(link string) bool {
		target, _ := os.Readlink(link)
		return target == path
	})
}
