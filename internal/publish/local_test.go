package publish_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/storetest"
)

// commit publishes files, each of which holds content.
func commit(t *testing.T, c publish.Committer, inFolder bool, change publish.Change, content string, names ...string) error {
	base, err := c.Identify(t.Context())
	if err != nil {
		return err
	}
	drafts := publish.NewDrafts(sys.OS{}, c, inFolder)
	for _, name := range names {
		out := testutil.Must(drafts.Create())
		testutil.Must(out.Write([]byte(content)))
		testutil.Check(t, out.Finish(name))
	}
	change.Files, change.InFolder = drafts.Change().Files, inFolder
	_, err = c.Publish(t.Context(), base, change)
	drafts.Close(!errors.Is(err, publish.ErrUntouched))
	return err
}

func localCommitter(s *store.Store, folder string) publish.Committer {
	return testutil.Must(publish.NewCommitter(publish.Config{Store: s, Location: folder, Dir: filepath.Dir(folder), Disk: sys.OS{}}))
}

func TestAListingIsOfOneVersionWhileCommitsGoOn(t *testing.T) {
	s, folder := storetest.NewStore(t, store.Config{}), t.TempDir()+"/repo"
	c, names := localCommitter(s, folder), []string{"a/0.parquet", "b/0.parquet", "c/0.parquet", "d.parquet", "README.md"}
	testutil.Check(t, commit(t, c, false, publish.Change{}, "", names...))
	for length := 1; length < 15; length++ {
		done := make(chan error)
		go func() { done <- commit(t, c, true, publish.Change{}, strings.Repeat("x", length), names...) }()
		for running := true; running; {
			select {
			case err := <-done:
				testutil.Check(t, err)
				running = false
			default:
			}
			var card []byte
			files := testutil.Must(publish.SurveyWith(s, folder, func(store.Contents) { card, _ = os.ReadFile(folder + "/README.md") })).Files
			if len(files) != len(names)-1 || slices.ContainsFunc(files, func(f store.Listed) bool { return f.Size != int64(len(card)) }) {
				t.Errorf("a mix: %+v", files)
			}
		}
	}
}

func TestAChangeThatCannotBeMadeChangesNothing(t *testing.T) {
	s, dir := storetest.NewStore(t, store.Config{}), t.TempDir()
	storetest.WriteFile(t, dir+"/a.parquet", []byte("a"))
	storetest.WriteFile(t, dir+"/b.parquet", []byte("b"))
	testutil.Check(t, os.Symlink(t.TempDir(), dir+"/link"))
	c := localCommitter(s, dir)
	for _, to := range []string{"b.parquet", "../c.parquet", "link/c.parquet", "a.parquet/c.parquet", "c.txt", "_hidden/c.parquet", strings.Repeat("c", 300) + ".parquet"} {
		change := publish.Change{Renamed: []publish.Rename{{From: "a.parquet", To: to}}}
		storetest.WantIs(t, commit(t, c, true, change, "card", "README.md"), publish.ErrUntouched)
		wantEntries(t, dir, "a.parquet", "b.parquet", "link")
	}
}

func TestAMarkerFromADownloadTouchesOnlyShards(t *testing.T) {
	s, dir := storetest.NewStore(t, store.Config{}), t.TempDir()
	outside := storetest.WriteFile(t, dir+"/outside/a.parquet", nil)
	storetest.WriteFile(t, dir+"/repo/notes.txt", nil)
	testutil.Check(t, os.Symlink("../outside", dir+"/repo/link"))
	for _, name := range []string{"../outside/a.parquet", "link/a.parquet", "notes.txt", `"`} {
		plan := fmt.Sprintf(`{"obsolete": ["%s"], "old": {"%[1]s": "0:%x"}}`, name, sha256.Sum256(nil))
		storetest.WriteFile(t, dir+"/repo/"+store.MarkerName, []byte(plan))
		_, err := publish.Survey(s, dir+"/repo")
		storetest.WantError(t, err, "cannot be finished")
	}
	wantContent(t, outside, "")
	wantEntries(t, dir+"/repo", store.MarkerName, "link", "notes.txt")
}

// The release wrote no marker, and did not know of .huggingface.yaml.
func TestACommitOfTheLastReleaseIsFinished(t *testing.T) {
	s, dir := storetest.NewStore(t, store.Config{}), t.TempDir()
	for name, content := range map[string]string{"a.parquet": "new a", "b.parquet": "b", ".parquetfs-draft-B": "new b", ".huggingface.yaml": ""} {
		storetest.WriteFile(t, filepath.Join(dir, name), []byte(content))
	}
	of := func(content string) string { return fmt.Sprintf("%d:%x", len(content), sha256.Sum256([]byte(content))) }
	var change publish.Change
	testutil.Check(t, json.Unmarshal(fmt.Appendf(nil, `{"files": [{"draft": ".parquetfs-draft-A", "name": "a.parquet", "fingerprint": %q},
		{"draft": ".parquetfs-draft-B", "name": "b.parquet", "fingerprint": %q}], "in_folder": true}`, of("new a"), of("new b")), &change))
	next := testutil.Must(localCommitter(s, dir).Publish(t.Context(), publish.Identity{"a.parquet": of("a"), "b.parquet": of("b")}, change))
	wantContent(t, dir+"/b.parquet", "new b")
	if len(next) != 3 {
		t.Errorf("the next version is %v", next)
	}
}

func FuzzMarker(f *testing.F) {
	f.Add(`{"moves": [{"draft": ".parquetfs-draft-A", "name": "new/a.parquet", "fingerprint": "0:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
		"from": "a.parquet"}], "obsolete": ["b.parquet"], "old": {}, "parking": ".parquetfs-draft-P"}`)
	f.Fuzz(func(t *testing.T, plan string) {
		dir := t.TempDir()
		for _, name := range []string{"outside.parquet", "repo/notes.txt", "repo/a.parquet", "repo/.parquetfs-draft-P"} {
			storetest.WriteFile(t, filepath.Join(dir, name), nil)
		}
		storetest.WriteFile(t, dir+"/repo/"+store.MarkerName, []byte(plan))
		_, _ = publish.Survey(storetest.NewStore(t, store.Config{}), dir+"/repo")
		wantEntries(t, dir, "outside.parquet", "repo")
		testutil.Must(os.Stat(dir + "/repo/notes.txt"))
	})
}
