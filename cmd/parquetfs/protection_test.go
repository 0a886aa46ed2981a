package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
)

// withKeys has a folder src, a key file, and one that gives the same ids other keys.
func withKeys(t *testing.T) *clitest.CLI {
	t.Helper()
	cli := clitest.New(t)
	cli.Shell(`mkdir src; echo first > src/a; printf 'main=%032d\nk2=%032d\nk3=%032d\n' 1 2 3 > keys; printf 'main=%032d\nk2=%032d\n' 4 2 > other`)
	return cli
}

// advised returns the arguments of the command that a message advises.
func advised(t *testing.T, message string) string {
	t.Helper()
	match := regexp.MustCompile("`parquetfs ([^`]*)`").FindStringSubmatch(message)
	if match == nil {
		t.Fatalf("no command is advised in %q", message)
	}
	return match[1] + " "
}

func TestRevertKeepsATableAsEncryptedAsItIs(t *testing.T) {
	t.Parallel()
	const main, column = "--keys keys --footer-key main ", "--keys keys --footer-key main --column-key file=k2 "
	for _, c := range []struct{ name, then, now, refusal string }{
		{"plain", "", main, "is not encrypted"},
		{"plain, under a signed footer", "", main + "--plaintext-footer", "is not encrypted"},
		{"plain shards", "--shard-size 1M", main + "--shard-size 1M", "is not encrypted"},
		{"another key", "--keys keys --footer-key k2", main, "has another footer key"},
		{"another key of the same id", "--keys other --footer-key main", main, "does not open with the keys"},
		{"no column key", main, column, `has the column "file.checksum" under another key`},
		{"another column key", main + "--column-key file=k3", column, "under another key"},
		{"a retired column key", column, main, "under another key"},
		{"a column of another name", main, main + "--format huggingface --column-key image=k2", "under another key"},
		{"a plaintext footer", main + "--plaintext-footer", main, "has a plaintext footer"},
		{"ctr", main + "--cipher ctr", main, "not authenticated"},
		{"no prefix", main, main + "--aad-prefix p", "lacks the AAD prefix"},
		{"a stored prefix", main + "--aad-prefix p", main + "--aad-prefix p --no-store-aad-prefix", "stores the AAD prefix"},
		{"external files", main + "--external-threshold 0 --external-plaintext", main + "--external-threshold never", "beside the table"},
		{"the same keys", column, column, ""},
		{"the same keys in shards", column + "--shard-size 1M", column + "--shard-size 1M", ""},
		{"an encrypted footer", main, main + "--plaintext-footer", ""},
		{"gcm", main, main + "--cipher ctr", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			cli := withKeys(t)
			run := func(line string) clitest.Result { return cli.Run(strings.Fields(line)...) }
			must := func(line string) clitest.Result { return cli.Must(strings.Fields(line)...) }
			reading := "--keys keys "
			if strings.Contains(c.now, "--no-store-aad-prefix") {
				reading += "--aad-prefix p "
			}
			must("pack --history src t " + c.then)
			cli.Shell("echo second > src/a")
			notices := must("pack --force src t " + c.now).Stderr
			if strings.Contains(notices, "older versions") != (c.refusal != "") {
				t.Errorf("pack said %q", notices)
			}
			if c.refusal == "" {
				fails(t, run("revert t"), "its keys are needed", "--keys")
				must("revert t " + reading)
				contains(t, must("cat t a "+reading).Stdout, "first")
				return
			}
			fails(t, run("revert t"), "was not reverted")
			refused := run("revert t " + reading)
			fails(t, refused, "was not reverted", "version 0", c.refusal)
			contains(t, must("cat t a "+reading).Stdout, "second")
			if c.name == "another key of the same id" || c.name == "no prefix" {
				contains(t, refused.Stderr, "a decrypted copy first")
				must("convert --snapshot 0 --decrypt t copy --keys " + strings.Fields(c.then)[1])
				must("convert --force copy t " + c.now)
			} else {
				must(advised(t, refused.Stderr) + strings.TrimSuffix(c.now, "--shard-size 1M"))
			}
			contains(t, must("cat t a "+reading).Stdout, "first")
			fails(t, run("cat t a"), "crypt")

			must(advised(t, notices) + reading)
			fails(t, run("cat --snapshot 0 t a"), "no version")
		})
	}
}

func TestRevertMayUndoADecryption(t *testing.T) {
	t.Parallel()
	cli := withKeys(t)
	cli.Shell("parquetfs pack --history --keys keys --footer-key main src t; parquetfs convert --force --keys keys --decrypt t t; parquetfs revert t")
	fails(t, cli.Run("ls", "t"), "--keys")
	cli.Shell(advisedShell(t, cli.Run("revert", "t")) + "--keys keys --decrypt; parquetfs cat t a | grep first")
}

func advisedShell(t *testing.T, refused clitest.Result) string {
	t.Helper()
	fails(t, refused, "is not encrypted")
	return "parquetfs " + advised(t, refused.Stderr)
}

func TestRevertLooksAtEveryShard(t *testing.T) {
	t.Parallel()
	cli := withKeys(t)
	const pack, key = "parquetfs pack --force --format huggingface ", "--keys keys --footer-key main "
	cli.Shell("mkdir d d.history; " + pack + "src d/a.parquet; " + pack + "src d/b.parquet; " + pack + key + "src d/b.parquet")
	fails(t, cli.Run("revert", "d"), "is not encrypted", "b.parquet")
	// A plain shard beside it can still go back, with no key.
	cli.Shell("echo second > src/a; " + pack + "src d/a.parquet; parquetfs revert d")
	refused := cli.Run("revert", "--snapshot", "1", "d/b.parquet")
	cli.Shell(advisedShell(t, refused) + key + "; parquetfs cat --keys keys d/b.parquet a | grep first")
}

func TestRevertKeepsADeltaTableEncrypted(t *testing.T) {
	t.Parallel()
	cli := withKeys(t)
	cli.Shell("mkdir d; parquetfs pack --format huggingface src d/plain.parquet; " +
		"parquetfs pack --format huggingface --keys keys --footer-key main src d/secret.parquet; mkdir d/_delta_log")
	add := func(name string) string {
		size := testutil.Must(os.Stat(cli.Path("d", name))).Size()
		return fmt.Sprintf(`{"add":{"path":%q,"size":%d,"partitionValues":{},"modificationTime":1,"dataChange":true}}`, name, size)
	}
	const schema = `{"type":"struct","fields":[{"name":"image","nullable":true,"metadata":{},"type":{"type":"struct","fields":[` +
		`{"name":"bytes","type":"binary","nullable":true,"metadata":{}},{"name":"path","type":"string","nullable":true,"metadata":{}}]}}]}`
	for version, actions := range [][]string{
		{
			`{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}`,
			fmt.Sprintf(`{"metaData":{"id":"t","format":{"provider":"parquet"},"schemaString":%q,"partitionColumns":[],"configuration":{}}}`, schema),
			add("plain.parquet"),
		},
		{`{"remove":{"path":"plain.parquet","dataChange":true}}`, add("secret.parquet")},
	} {
		testutil.Check(t, os.WriteFile(cli.Path("d", "_delta_log", fmt.Sprintf("%020d.json", version)), []byte(strings.Join(actions, "\n")+"\n"), 0o600))
	}
	cli.Shell(advisedShell(t, cli.Run("revert", "d")) + "--keys keys --footer-key main; parquetfs cat --keys keys NEW a | grep first")
	if versions := logOf(t, cli, "d"); len(versions) != 2 {
		t.Errorf("the versions are %+v", versions)
	}
}

func TestRevertKeepsATableOnTheHubEncrypted(t *testing.T) {
	hub := hubtest.Start(t)
	t.Setenv("HF_TOKEN", hubtest.Token)
	cli := withKeys(t)
	const table, material = hubtest.URI + "/t.parquet", "_KEY_MATERIAL_FOR_t.parquet.json"
	encrypt := []string{"pack", "--force", "--keys", "keys", "--footer-key", "main", "src", table}
	hub.Push("main", map[string][]byte{"notes.txt": []byte("notes")})
	cli.Must("pack", "src", table)
	contains(t, cli.Must(encrypt...).Stderr, "is not encrypted", "squash")
	fails(t, cli.Run("revert", "--create-pr", hubtest.URI), "is not encrypted")
	cli.Shell(advisedShell(t, cli.Run("revert", table)) + "--keys keys --footer-key main; parquetfs cat --keys keys NEW a | grep first")

	before := hub.Push("main", map[string][]byte{material: []byte("old")})
	hub.Push("main", map[string][]byte{material: []byte("rotated")})
	cli.Shell("echo second > src/a")
	cli.Must(encrypt...)
	fails(t, cli.Run("revert", "--keys", "keys", "--snapshot", before, hubtest.URI), "old master key")
	cli.Must("revert", "--keys", "keys", "--snapshot", before, table)
	contains(t, cli.Must("cat", "--keys", "keys", table, "a").Stdout, "first")
	contains(t, string(hub.Files(hubtest.Repo, "main")[material]), "rotated")
}
