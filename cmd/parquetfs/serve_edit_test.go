package main

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

// submit sends a form from the page at target, as a browser would.
func submit(t *testing.T, target, form string) answer {
	t.Helper()
	page, _, _ := strings.Cut(target, "?")
	version := visit(t, page+"?wait").all(`name="version" value="(\d+)"`)
	return postFrom(t, "http://"+testutil.Must(url.Parse(target)).Host, target, form+"&version="+version[0])
}

func postFrom(t *testing.T, origin, target, form string) answer {
	t.Helper()
	return ask(t, "POST", target, form, "Content-Type: application/x-www-form-urlencoded", "Origin: "+origin)
}

func copyPets(t *testing.T, cli *clitest.CLI) {
	testutil.Check(t, os.CopyFS(cli.Path("pets"), os.DirFS(testutil.Testdata("troubles", "hub-repo"))))
}

func TestServeEditsOnlyForItsOwnPages(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	copyPets(t, cli)
	const form = "action=delete&all=on&version=0"
	readOnly := cli.Serve("pets").URL
	postFrom(t, "http://"+testutil.Must(url.Parse(readOnly)).Host, readOnly, form).want(t, 405)

	if r := cli.Run("serve", "--rw", "typo.parquet"); r.Status != 1 {
		t.Errorf("a missing source: %+v", r)
	}
	top := cli.Serve("--rw", "pets").URL
	own := "http://" + testutil.Must(url.Parse(top)).Host
	for _, origin := range []string{"", "null", "http://127.0.0.1:1", "http://example.invalid"} {
		postFrom(t, origin, top, form).want(t, 403)
	}
	postFrom(t, own, own+"/", form).want(t, 404)
	postFrom(t, own, top, "action=delete&all=on&version=7").want(t, 409)
	visit(t, top+"?"+form).want(t, 200)
	for _, method := range []string{"PUT", "DELETE", "MOVE", "PROPPATCH", "POST"} {
		ask(t, method, top+"data/train/train_00001.jpg", "", "Origin: "+own).want(t, 405)
	}
	submit(t, top, "action=delete").want(t, 400, "no row")
	submit(t, top, "action=set&column=label&value=horse&all=on").want(t, 422, "label")
	visit(t, top+"?changes").want(t, 200, "Nothing to commit")
}

func TestServeKeepsEditsUntilTheyAreCommittedOrDiscarded(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	copyPets(t, cli)
	flags := []string{"--rw", "--name", "{label}/{name}", "--sidecar", "txt=caption", "pets"}
	birds := func() int {
		return strings.Count(cli.Must("ls", "--where", "label = 'bird'", "pets", "data/train").Stdout, "\n")
	}
	server := cli.Serve(flags...)
	submit(t, server.URL+"data/train/?where=label+%3D+'dog'", "action=set&column=label&value=bird&all=on").want(t, 303)
	submit(t, server.URL+"data/train/", "action=delete&row=cat/train_00003.jpg").want(t, 303)
	visit(t, server.URL+"data/train/?q=00003").want(t, 200, `"card deleted"`, "11 changes")
	for _, command := range []string{"status", "commit", "discard"} {
		if r := cli.Run(command, "pets"); r.Status != 1 || !strings.Contains(r.Stderr, "use its pages") {
			t.Errorf("%s beside the server: %+v", command, r)
		}
	}
	contains(t, server.Stop(syscall.SIGINT).Stderr, "waiting in its journal")
	contains(t, cli.Must("status", "pets").Stdout, "label: dog -> bird", "1 removed")
	if birds() != 10 {
		t.Fatal("the edits were committed unasked")
	}

	top := cli.Serve(flags...).URL
	submit(t, top, "action=undo&row=data/train/dog/train_00001.jpg").want(t, 303)
	submit(t, top+"?changes", "action=commit").want(t, 303)
	visit(t, top+"data/train/bird/").want(t, 200, "38 files", "No changes")
	postFrom(t, "http://"+testutil.Must(url.Parse(top)).Host, top, "action=delete&all=on&version=0").want(t, 409, "newer version")

	submit(t, top, "action=delete&all=on").want(t, 303)
	submit(t, top+"?changes", "action=discard").want(t, 303)
	visit(t, top+"?changes").want(t, 200, "Nothing to commit")
	if birds() != 19 || strings.Contains(cli.Must("ls", "pets", "data/train").Stdout, "00003") {
		t.Errorf("there are %d birds", birds())
	}
}

// A deletion moves the rows after it, and with them the names that are made from their numbers.
func TestServeEditsTheRowThatItShows(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	writeTextTable(t, cli.Path("t.parquet"), []string{"content", "note"}, 4, numbered("a"))
	top := cli.Serve("--rw", "t.parquet").URL
	for _, form := range []string{"action=delete&row=000000.txt", "action=commit", "action=set&row=000001.txt&column=note&value=x%0D%0Ay", "action=commit"} {
		submit(t, top+"?row=000001.txt", form).want(t, 303)
	}
	if got := cli.Must("cat", "--where", "note = 'x\ny'", "t.parquet", "000001.txt").Stdout; got != "a2" {
		t.Errorf("the note went to the row of %q", got)
	}
}

func TestServeOffersToEditOnlyTextThatAFormKeeps(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	notes := []string{"a\r\nb", "a\nb", "a\r\nb\nc", "a\rb", "a\x00b", "a\xffb"}
	writeTextTable(t, cli.Path("t.parquet"), []string{"content", "note"}, len(notes), func(row int, column string) string {
		if column == "note" {
			return notes[row]
		}
		return "text"
	})
	top := cli.Serve("--rw", "t.parquet").URL
	for row, want := range [][]string{{`name="crlf"`, "<textarea"}, {"<textarea"}, nil, nil, nil, nil} {
		page := visit(t, fmt.Sprintf("%s?row=%06d.txt", top, row)).want(t, 200)
		if got := page.all(`(name="crlf"|<textarea)`); !slices.Equal(got, want) {
			t.Errorf("the page of %q has %q, want %q", notes[row], got, want)
		}
	}
	submit(t, top, "action=set&row=000000.txt&column=note&crlf=&value=x%0D%0Ay").want(t, 303)
	submit(t, top, "action=commit").want(t, 303)
	if got := cli.Must("cat", "--sidecar", "note=note", "t.parquet", "000000.note").Stdout; got != "x\r\ny" {
		t.Errorf("the note is %q", got)
	}
}

func TestServeAsksForAMessageOnlyIfItIsKept(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{"--history": `name="message"`, "--history=false": "cannot be undone.</p>"} {
		cli := clitest.New(t)
		copyPets(t, cli)
		top := cli.Serve("--rw", flag, "pets").URL
		submit(t, top, "action=delete&row=data/train/train_00001.jpg").want(t, 303)
		if got := visit(t, top+"?changes").all(`(name="message"|cannot be undone.</p>)`); !slices.Equal(got, []string{want}) {
			t.Errorf("with %s, the page has %q", flag, got)
		}
	}
}

func TestServeDeletesARowWithAllItsFiles(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	write(t, cli.Path("t.parquet"), read(t, testutil.Testdata("tables", "hf_image_and_audio.parquet")))
	top := cli.Serve("--rw", "t.parquet").URL
	before := visit(t, top+"audio/").cards()
	for _, form := range []string{"action=delete&row=" + before[0] + "&row=" + before[1], "action=undo&row=" + before[1], "action=commit"} {
		submit(t, top+"audio/", form).want(t, 303)
	}
	// The third row has no sound.
	if left := cli.Must("ls", "t.parquet", "image").Stdout + cli.Must("ls", "t.parquet", "audio").Stdout; left != "frame1.jpg\nframe2.jpg\nframe3.jpg\nclip1.wav\nclip3.wav\n" {
		t.Errorf("these are left:\n%s", left)
	}
}

func TestServeEditsARowThatAMountHasMoved(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	writeTextTable(t, cli.Path("t.parquet"), []string{"path", "content", "note"}, 3, numbered("a"))
	mount := cli.Mount("--rw", "t.parquet")
	cli.Shell("cd " + mount.Dir + " && mv a0.txt x.txt && mv a1.txt a0.txt && mv x.txt a1.txt && sync .")
	mount.Signal(syscall.SIGKILL)
	mount.Wait()

	top := cli.Serve("--rw", "t.parquet").URL
	submit(t, top, "action=set&row=a0.txt&column=note&value=x").want(t, 303)
	submit(t, top, "action=commit").want(t, 303)
	if got := visit(t, top+"?where=note+%3D+'x'").want(t, 200, "\na0</pre>").cards(); !slices.Equal(got, []string{"a1.txt"}) {
		t.Errorf("the note went to %q", got)
	}
}

func TestServeRefusesAnEditWhereAJournalHasOtherNames(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	writeTextTable(t, cli.Path("t.parquet"), []string{"content", "note"}, 4, numbered("a"))
	mount := cli.Mount("--rw", "t.parquet")
	testutil.Check(t, os.Remove(mount.Path("000000.txt")))
	cli.Must("commit", mount.Dir)
	cli.Shell("cd " + mount.Dir + " && rm 000003.txt && printf b1 >000001.txt && sync . 000001.txt")
	mount.Signal(syscall.SIGKILL)
	mount.Wait()

	// The mount's 000001.txt is now row 0.
	top := cli.Serve("--rw", "t.parquet").URL
	for _, form := range []string{"action=delete&row=000001.txt", "action=set&column=note&value=x&row=000001.txt", "action=delete&row=000002.txt"} {
		submit(t, top, form).want(t, 409, "commit or discard them first")
	}
	if marked := visit(t, top).all(`data-kind="(\w+)"`); len(marked) > 0 {
		t.Errorf("other rows' changes are on the cards: %q", marked)
	}
	if undone := visit(t, top+"?changes").all(`name="path" value="(.*?)"`); !slices.Equal(undone, []string{"000001.txt", "000003.txt"}) {
		t.Errorf("these can be undone: %q", undone)
	}
	for _, form := range []string{"action=discard", "action=set&column=note&value=x&row=000001.txt", "action=commit"} {
		submit(t, top, form).want(t, 303)
	}
	if got := cli.Must("cat", "--where", "note = 'x'", "t.parquet", "000001.txt").Stdout; got != "a2" {
		t.Errorf("the note went to the row of %q", got)
	}
}

func TestServeEditsARowThatAMountHasChangedInPart(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	write(t, cli.Path("t.parquet"), read(t, testutil.Testdata("tables", "hf_image_and_audio.parquet")))
	mount := cli.Mount("--rw", "t.parquet")
	cli.Shell("cd " + mount.Dir + " && rm image/frame0.jpg audio/clip1.wav && echo x >>image/frame3.jpg && sync . image/frame3.jpg")
	mount.Signal(syscall.SIGKILL)
	mount.Wait()

	top := cli.Serve("--rw", "t.parquet").URL
	if marked := visit(t, top).all(`data-kind="(\w+)"`); !slices.Equal(marked, []string{"modified", "modified", "modified"}) {
		t.Errorf("the rows are marked as %q", marked)
	}
	submit(t, top, "action=set&column=text&value=7&all=on").want(t, 303)
	submit(t, top, "action=commit").want(t, 303)
	visit(t, top+"?where=text+%3D+'7'").want(t, 200, "in 4 rows")
}

func TestServeDeletesARowThatIsDeletedAlready(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	copyPets(t, cli)
	train := cli.Serve("--rw", "--sidecar", "txt=caption", "pets").URL + "data/train/"
	submit(t, train, "action=delete&row=train_00003.jpg").want(t, 303)
	submit(t, train, "action=delete&row=train_00003.jpg&row=train_00004.jpg").want(t, 303)
	visit(t, train).want(t, 200, "2 changes")
}

func TestServeTellsANullFromAnEmptyText(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	write(t, cli.Path("t.parquet"), read(t, testutil.Testdata("tables", "hf_image_and_audio.parquet")))
	cli.Must("convert", "--column", "image", "t.parquet", "packed.parquet")
	for table, folder := range map[string]string{"t.parquet": "image/", "packed.parquet": ""} {
		top := cli.Serve("--rw", table).URL
		submit(t, top+folder, "action=null&column=text&value=x&row=frame0.jpg").want(t, 303)
		submit(t, top+folder, "action=set&column=text&value=&row=frame1.jpg").want(t, 303)
		visit(t, top+"?changes").want(t, 200, "2 with changed columns")
		submit(t, top, "action=commit").want(t, 303)
		for where, want := range map[string]string{"text is null": "frame0.jpg", "text = ''": "frame1.jpg"} {
			if got := visit(t, top+folder+"?where="+url.QueryEscape(where)).cards(); !slices.Equal(got, []string{want}) {
				t.Errorf("%s of %s: got %q, want %q", where, table, got, want)
			}
		}
	}
}
