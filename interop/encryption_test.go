package interop

import (
	"fmt"
	"maps"
	"os"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

var keys = map[string][]byte{"k128": noise(1, 16), "k192": noise(2, 24), "k256": noise(3, 32)}

func withKeys(t *testing.T) *clitest.CLI {
	cli := clitest.New(t)
	var lines []byte
	for id, key := range keys {
		lines = fmt.Appendf(lines, "%s=%x\n", id, key)
	}
	testutil.Check(t, os.WriteFile(cli.Path("keys"), lines, 0o600))
	cli.Env = append(cli.Env, "PARQUETFS_KEYS="+cli.Path("keys"))
	return cli
}

var modes = []string{"--cipher=gcm", "--cipher=ctr", "--cipher=gcm --plaintext-footer", "--cipher=ctr --plaintext-footer"}

func TestOthersDecrypt(t *testing.T) {
	cli := withKeys(t)
	want := makeTree(t, cli.Path("tree"))
	var sources []source
	for _, mode := range modes {
		for _, c := range []struct{ key, flags, supplied string }{
			{"k128", "", ""},
			{"k192", "--aad-prefix=stored --page-version=2", ""},
			{"k256", "--aad-prefix=supplied --no-store-aad-prefix --codec=snappy", "supplied"},
		} {
			s := pack(cli, fmt.Sprintf("%s--footer-key=%s %s %s", manyPages, c.key, mode, c.flags))
			s.FooterKey, s.AADPrefix = keys[c.key], c.supplied
			sources = append(sources, s)
		}
	}
	for _, name := range []string{"pyarrow", "arrow-go"} {
		t.Run(name, func(t *testing.T) {
			expectRows(t, readers[name], sources, want)
			keyless := []source{{Path: sources[0].Path}, {Path: sources[len(sources)-3].Path}}
			for i, got := range readers[name](t, keyless...) {
				if got.Error == "" {
					t.Errorf("%s was read without its key", keyless[i].Path)
				}
			}
		})
	}
}

func TestOthersDecryptACommit(t *testing.T) {
	cli := withKeys(t)
	makeTree(t, cli.Path("tree"))
	var sources []source
	var want [][]entry
	for _, mode := range modes {
		s := pack(cli, manyPages+"--footer-key=k256 --aad-prefix=stored "+mode)
		s.FooterKey = keys["k256"]
		sources, want = append(sources, s), append(want, edit(t, cli, s))
	}
	for _, name := range []string{"pyarrow", "arrow-go"} {
		t.Run(name, func(t *testing.T) {
			for i, got := range readers[name](t, sources...) {
				compareRows(t, modes[i], got, want[i])
			}
		})
	}
}

func TestArrowGoDecryptsColumnKeys(t *testing.T) {
	cli := withKeys(t)
	want := makeTree(t, cli.Path("tree"))
	var sources []source
	for _, mode := range modes {
		s := pack(cli, manyPages+"--footer-key=k128 --column-key=file.inline=k256 --column-key=path=k192 "+mode)
		s.FooterKey, s.ColumnKeys = keys["k128"], map[string][]byte{"file.inline": keys["k256"], "path": keys["k192"]}
		sources = append(sources, s)
	}
	expectRows(t, readers["arrow-go"], sources, want)
}

func TestPyarrowDecryptsColumnKeysAfterConvert(t *testing.T) {
	cli, python := clitest.New(t), testutil.Python(t)
	testutil.Check(t, os.WriteFile(cli.Path("unwrap"), []byte("#!/bin/sh\nsed -n 2p\n"), 0o700))
	// Under a plaintext footer pyarrow labels CTR as GCM, and cannot read its own file.
	for cipher, footer := range map[string]string{"AES_GCM_V1": "plaintext", "AES_GCM_CTR_V1": "encrypted"} {
		runScript(t, cli, python, nil, "keytools.py", "write", "theirs.parquet", cipher, footer)
		cli.Must("convert", "--force", "--unwrap-command", cli.Path("unwrap"), "theirs.parquet", "ours.parquet")
		report := cli.Must("inspect", "--json", "--unwrap-command", cli.Path("unwrap"), "ours.parquet").Stdout
		type encryption struct {
			ColumnKeys map[string]string `json:"column_keys"`
		}
		own := parse[[]struct{ Encryption encryption }](t, []byte(report))[0].Encryption.ColumnKeys
		if own["file.inline"] == "" || own["label"] == "" {
			t.Errorf("%s: the columns with keys of their own are %v", cipher, own)
		}
		got := parse[map[string]string](t, runScript(t, cli, python, nil, "keytools.py", "read", "ours.parquet"))
		if !maps.Equal(got, map[string]string{"cat": "first", "dog": "second"}) {
			t.Errorf("%s: got %v", cipher, got)
		}
	}
}
