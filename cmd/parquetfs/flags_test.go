package main

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/fs"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/option"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "17": 17, "17B": 17, "4K": 4 << 10, "4k": 4 << 10, "64MiB": 64 << 20, "2G": 2 << 30, "1TiB": 1 << 40} {
		if got, err := parseSize(text); got != want || err != nil {
			t.Errorf("%q: got %d, %v", text, got, err)
		}
	}
	// 1MB is refused because it may mean a million.
	for _, text := range []string{"", "K", "-1", "1.5M", "1MB", "1KK", "1iB", "0x10", "9000000T", "99999999999999999999", "1ɐ"} {
		if got, err := parseSize(text); err == nil {
			t.Errorf("%q: got %d", text, got)
		}
	}
}

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		`猫 "a\b".png`: `猫 "a\b".png`, "a\x1b[2J\n": `a\x1b[2J\n`, "\xff\x7f": `\xff\x7f`, "\u009b\u202e": `\u009b\u202e`, "\ufffd": "\ufffd",
	} {
		if got := escape(text); got != want {
			t.Errorf("%q: got %s", text, got)
		}
	}
}

func TestModeString(t *testing.T) {
	for mode, want := range map[uint32]string{0o100644: "-rw-r--r--", 0o41777: "drwxrwxrwt", 0o106745: "-rwsr-Sr-x", 0o120777: "lrwxrwxrwx"} {
		if got := modeString(mode); got != want {
			t.Errorf("%o: got %s, want %s", mode, got, want)
		}
	}
}

func TestOptionsStandForFlags(t *testing.T) {
	const java = "parquet.page.content-defined-chunking."
	for list, want := range map[string]fs.Options{
		"rw,dev,suid,defaults,nofail,x-systemd.automount,,comment=a": {},
		"writable,allow_other,commit-after=2m,cache_size=1M":         {Writable: true, AllowOther: true, CommitAfter: 2 * time.Minute, Read: option.Read{CacheSize: 1 << 20}},
		"commit_after=0":       {CommitAfter: -1},
		`noexec,context="a,b"`: {MountOptions: []string{"noexec", `context="a,b"`}},
		`column=a,column=b\,c,name="{x},{y}",metadata=false`:  {Read: option.Read{Columns: []string{"a", "b,c"}, Name: "{x},{y}"}},
		"column-key=a.b=k,self-ref-threshold=never":           {Write: option.Write{ColumnKeys: map[string]string{"a.b": "k"}, SelfRefThreshold: new(option.Never)}},
		"parquet.page.size=4K,parquet.page.row.count.limit=7": {Write: option.Write{PageSize: 4096, PageRowLimit: 7}},
		java + "enabled=false":                                {Write: option.Write{Chunking: "off"}},
		java + "enabled=true," + java + "min.size=0," + java + "max.size=1K," + java + "norm.level=-1": {
			Write: option.Write{Chunking: "arrow", ChunkMin: new(int64(0)), ChunkMax: new(int64(1024)), ChunkNormLevel: new(-1)},
		},
	} {
		a := newApp(newConsole(os.Stdout, os.Stderr))
		args, err := a.chooseCommand([]string{"-o", list, "/t.parquet", "/mnt"})
		testutil.Check(t, err)
		err = a.command.ParseFlags(args[1:])
		a.Read.Notify = nil
		if err != nil || !reflect.DeepEqual(a.Options, want) {
			t.Errorf("%s: got %+v, %v", list, a.Options, err)
		}
	}
}

func TestEveryCommandAndFlagIsDocumented(t *testing.T) {
	docs := string(read(t, testutil.Testdata("..", "docs", "reference", "commands.md")))
	a := newApp(newConsole(os.Stdout, os.Stderr))
	for _, command := range a.root.Commands() {
		contains(t, docs, "`"+command.Name()+" ")
		for _, flag := range flagsOf(command) {
			if !strings.Contains(docs, "--"+flag.name) && !strings.Contains(docs, "[-"+flag.short+"]") {
				t.Errorf("the docs lack --%s", flag.name)
			}
		}
	}
}
