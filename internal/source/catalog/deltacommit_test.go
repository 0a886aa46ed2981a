package catalog_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/catalog/delta"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/option"
)

func newEnv(t *testing.T) *datafile.Env {
	env := testutil.Must(datafile.NewEnv(option.Read{CacheDir: t.TempDir()}))
	t.Cleanup(func() { testutil.Check(t, env.Close()) })
	return env
}

func TestEachDeltaFeatureThatIsNotWrittenIsRefusedOnlyInUse(t *testing.T) {
	const dormant = `7,"writerFeatures":["invariants","checkConstraints","generatedColumns","identityColumns","allowColumnDefaults","icebergCompatV2","variantType"]`
	column := func(metadata string) string {
		return `,{"name":"a","type":{"type":"array","elementType":{"type":"struct","fields":[{"name":"b","type":"long","metadata":{` + metadata + `}}]}}}`
	}
	for _, c := range []struct{ writer, fields, properties, want string }{
		{"6", column(`"comment":"delta.invariants"`), `"delta.enableIcebergCompatV2":"false"`, ""},
		{dormant, "", "", ""},
		{"2", column(`"delta.invariants":"{}"`), "", "a.b has an invariant (invariants)"},
		{"3", "", `"delta.constraints.positive":"a > 0"`, `"positive" (checkConstraints)`},
		{"4", column(`"delta.generationExpression":"1"`), "", "generatedColumns"},
		{"6", column(`"delta.identity.start":1`), "", "identityColumns"},
		{dormant, column(`"CURRENT_DEFAULT":"1"`), "", "allowColumnDefaults"},
		{"2", column(`"__CHAR_VARCHAR_TYPE_STRING":"varchar(3)"`), "", "varchar"},
		{dormant, "", `"delta.enableIcebergCompatV2":"true"`, "icebergCompatV2"},
		{dormant, "", `"delta.universalFormat.enabledFormats":"hudi"`, "UniForm"},
		{dormant, `,{"name":"v","type":"variant"}`, "", "variantType"},
		{"2", `,{"name":"v","type":"interval"}`, "", `"interval"`},
		{`7,"writerFeatures":["domainMetadata","rowTracking"]`, "", "", "rowTracking"},
		{`7,"writerFeatures":["clustering"]`, "", "", "clustering"},
		{`7,"writerFeatures":["catalogManaged"]`, "", "", "catalogManaged"},
		{`7,"writerFeatures":["tomorrow"]`, "", "", "tomorrow"},
		{"8", "", "", "version 8"},
	} {
		dir := t.TempDir()
		commit(t, dir, 0, `{"protocol":{"minReaderVersion":1,"minWriterVersion":`+c.writer+`}}`,
			fmt.Sprintf(`{"metaData":{"schemaString":%q,"configuration":{%s}}}`, `{"type":"struct","fields":[`+plainFields+c.fields+`]}`, c.properties))
		err := testutil.Must(catalog.List(newEnv(t), []string{dir})).Delta().Delta.CheckWritable()
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

// prepared is a commit whose drafts are written.
type prepared struct {
	publish.Committer
	change publish.Change
}

// copyFirstFile prepares a commit that replaces the table's first data file by a copy.
func copyFirstFile(t *testing.T, dir string, disk sys.Disk) prepared {
	env := newEnv(t)
	c := testutil.Must(catalog.List(env, []string{dir}))
	committer := catalog.NewDeltaCommitter(env, publish.Config{Store: env.Store, Location: dir, Dir: t.TempDir(), Disk: disk})
	drafts, shard := publish.NewDrafts(sys.OS{}, committer, false), c.Shards()[0]
	transaction := testutil.Must(c.Delta().Delta.Begin())
	testutil.Check(t, transaction.Remove(shard.File))
	data, log := testutil.Must(drafts.Create()), testutil.Must(drafts.Create())
	testutil.Check(t, transaction.Add(data, delta.NewFile{Path: "new: 100%/copy", Rows: testutil.Must(shard.InTable(env.Opener)).File}))
	testutil.Must(log.Write(testutil.Must(transaction.Actions())))
	testutil.Check(t, errors.Join(data.Finish("new: 100%/copy"), log.Finish(catalog.DeltaLog)))
	return prepared{committer, drafts.Change()}
}

func (p prepared) publish(t *testing.T) error {
	_, err := p.Publish(t.Context(), nil, p.change)
	return err
}

func commits(dir string) []string {
	return testutil.Must(filepath.Glob(filepath.Join(dir, "_delta_log", "*.json")))
}

func TestADeltaCommitPassesOthersUnlessTheyClash(t *testing.T) {
	for theirs, clash := range map[string]string{
		add("c.parquet"):                                           "",
		`{"remove":{"path":"b.parquet"}}`:                          "",
		`{"remove":{"path":"./%61 1"}}`:                            "version 2 changed ./%61 1",
		deltaStart(plainFields, "none", ""):                        "version 2 changed the schema",
		`{"protocol":{"minReaderVersion":1,"minWriterVersion":3}}`: "version 2 changed the protocol",
	} {
		dir := twoCommits(t)
		ours := copyFirstFile(t, dir, sys.OS{})
		commit(t, dir, 2, theirs)
		err := ours.publish(t)
		_, statErr := os.Stat(filepath.Join(dir, "new: 100%"))
		switch {
		case clash == "" && (err != nil || len(commits(dir)) != 4):
			t.Errorf("after %s: got %v and %q", theirs, err, commits(dir))
		case clash != "" && (!errors.Is(err, store.ErrConflict) || !strings.Contains(err.Error(), clash) || len(commits(dir)) != 3 || statErr == nil):
			t.Errorf("after %s: got %v and %q", theirs, err, commits(dir))
		}
	}
}

// hookedDisk runs a function at each step that makes a folder durable.
type hookedDisk struct {
	sys.OS
	atSync func() error
}

func (d hookedDisk) Sync(path string) error { return errors.Join(d.atSync(), d.OS.Sync(path)) }

func TestADeltaCommitLandsOnceWhereverItIsInterrupted(t *testing.T) {
	for failAt, hasFailed := 1, true; hasFailed; failAt++ {
		dir, step := twoCommits(t), 0
		ours := copyFirstFile(t, dir, hookedDisk{atSync: func() error {
			step++
			if step == failAt {
				return errors.New("a crash")
			}
			return nil
		}})
		hasFailed = ours.publish(t) != nil
		step = failAt
		expectPaths(t, dir, option.Read{}, "a", "b")
		testutil.Check(t, errors.Join(ours.publish(t), ours.publish(t)))
		expectPaths(t, dir, option.Read{}, "a", "b")
		if len(commits(dir)) != 3 || failAt == 1 && !hasFailed {
			t.Errorf("step %d: got %q", failAt, commits(dir))
		}
	}
}

// After a conflict the edits could be applied a second time.
func TestADeltaCommitThatHasExpiredFromTheLogIsInDoubt(t *testing.T) {
	for _, wasSent := range []bool{false, true} {
		dir := twoCommits(t)
		ours := copyFirstFile(t, dir, sys.OS{})
		if wasSent {
			testutil.Check(t, ours.publish(t))
			testutil.Check(t, os.Remove(commits(dir)[2]))
		}
		commit(t, dir, 3, add("c.parquet"))
		err := ours.publish(t)
		if _, isInDoubt := errors.AsType[*publish.InDoubtError](err); isInDoubt != wasSent || errors.Is(err, store.ErrConflict) == wasSent {
			t.Errorf("sent %t: got %v", wasSent, err)
		}
	}
}

func TestADeltaCommitThatLosesItsNumberTakesTheNextWithALaterTime(t *testing.T) {
	const future = 1 << 42
	dir := twoCommits(t)
	put(t, dir, "c", dataFile(t, "c"))
	commit(t, dir, 2, strings.Replace(deltaStart(plainFields, "none", ""), `"configuration":{`, `"configuration":{"delta.enableInCommitTimestamps":"true",`, 1))
	ours := copyFirstFile(t, dir, hookedDisk{atSync: sync.OnceValue(func() error { // after the look at the log
		commit(t, dir, 3, fmt.Sprintf(`{"commitInfo":{"inCommitTimestamp":%d}}`, future), add("c"))
		return nil
	})})
	ours.change.Message = "a \"message\"\n"
	testutil.Check(t, ours.publish(t))
	expectPaths(t, dir, option.Read{}, "a", "b", "c")

	lines := strings.Split(string(testutil.Must(os.ReadFile(commits(dir)[4]))), "\n")
	var first struct {
		CommitInfo struct {
			InCommitTimestamp               int64
			TxnID, EngineInfo, UserMetadata string
		}
	}
	testutil.Check(t, json.Unmarshal([]byte(lines[0]), &first))
	if info := first.CommitInfo; info.InCommitTimestamp != future+1 || info.TxnID == "" || info.EngineInfo != "parquetfs" || info.UserMetadata != ours.change.Message {
		t.Errorf("got %s", lines[0])
	}
	for i, want := range []string{`{"remove":{"path":"a%201",`, `{"add":{"path":"new%3A%20100%25/copy",`} {
		if !strings.HasPrefix(lines[i+1], want) {
			t.Errorf("got %s, want %s", lines[i+1], want)
		}
	}
}

func TestRestoringADeltaVersionNeedsItsFiles(t *testing.T) {
	dir, env := twoCommits(t), newEnv(t)
	for _, step := range []struct {
		version   string
		isChanged bool
		paths     []string
	}{{"0", true, []string{"a"}}, {"0", false, []string{"a"}}, {"1", true, []string{"a", "b"}}, {"2", true, []string{"a"}}} {
		if isChanged, err := catalog.RestoreDelta(t.Context(), env, dir, step.version, ""); err != nil || isChanged != step.isChanged {
			t.Errorf("%+v: got %t, %v", step, isChanged, err)
		}
		expectPaths(t, dir, option.Read{}, step.paths...)
	}
	testutil.Check(t, os.Remove(filepath.Join(dir, "b.parquet")))
	if _, err := catalog.RestoreDelta(t.Context(), env, dir, "1", ""); err == nil || len(commits(dir)) != 5 {
		t.Errorf("got %v and %q", err, commits(dir))
	}
}

// A value that its column cannot hold would make the whole table unreadable.
func TestANewPartitionsFolderMustSpellAValueOfItsColumn(t *testing.T) {
	for kind, texts := range map[string]struct{ good, bad []string }{
		"byte":         {[]string{"-128", "127", "__HIVE_DEFAULT_PARTITION__"}, []string{"128", "-129", "03", "1.5", "x", ""}},
		"short":        {[]string{"32767"}, []string{"32768"}},
		"integer":      {[]string{"-2147483648"}, []string{"2147483648"}},
		"decimal(4,2)": {[]string{"99.99", "-0.10"}, []string{"100.00", "-100.00", "1.234", "1"}},
		"float":        {[]string{"0.1", "1.0E10"}, []string{"1e50", "1"}},
		"boolean":      {[]string{"true"}, []string{"1", "yes"}},
		"date":         {[]string{"2024-02-29"}, []string{"2023-02-29", "2024-2-1"}},
		"timestamp":    {[]string{"2024-03-01 10%3A00%3A00.25"}, []string{"2024-03-01", "2024-03-01 10%3A00%3A00.0000001"}},
		"string":       {[]string{"a%2Fb", "é"}, []string{"", "a:b", "%FF"}},
	} {
		dir := t.TempDir()
		start := deltaStart(plainFields+`,{"name":"p","type":"`+kind+`"}`, "none", "")
		commit(t, dir, 0, strings.Replace(start, `"configuration"`, `"partitionColumns":["p"],"configuration"`, 1))
		table := testutil.Must(catalog.List(newEnv(t), []string{dir})).Delta()
		for i, text := range append(texts.good, texts.bad...) {
			if _, err := table.ParseDirectory("p=" + text); (err == nil) != (i < len(texts.good)) {
				t.Errorf("%q as a %s: got %v", text, kind, err)
			}
		}
		if kind == "date" {
			_, err := table.ParseDirectory("p=2024-3-5")
			testutil.WantError(t, err, `"2024-3-5" is not a valid date, which the partition column p needs`)
		}
	}
}
