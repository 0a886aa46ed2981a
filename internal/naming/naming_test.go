package naming

import (
	"bytes"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/view"
)

func TestSafe(t *testing.T) {
	for stored, want := range map[string]string{
		"a/b.png":                        "a/b.png",
		"/abs/y.png":                     "abs/y.png",
		"./a//b.png":                     "a/b.png",
		"dir/":                           "dir",
		"file:/in/a%20b.png":             "in/a b.png",
		"file:///in/100%.png":            "in/100%.png",
		"dbfs:/mnt/a.png":                "mnt/a.png",
		"s3://b/k.png?x=1":               "b/k.png",
		"https://me:secret@h/a@b.png#f":  "h/a@b.png",
		"https://h/%2e%2e/%00":           "h/%2E%2E/%00",
		`C:\pics\a.png`:                  "C:/pics/a.png",
		"../x.png":                       "%2E%2E/x.png",
		"a\x00b":                         "a%00b",
		"file:/in/c#d?.txt":              "in/c#d?.txt",
		"a%20b?.png":                     "a%20b?.png",
		"12:30.png":                      "12:30.png",
		"caf\xe9/\\cafe\u0301/caf\u00e9": "caf\xe9/cafe\u0301/caf\u00e9",
		"":                               "",
		"/./":                            "",
		"s3://":                          "",
	} {
		if got := Safe(stored); got != want {
			t.Errorf("Safe(%q) = %q, want %q", stored, got, want)
		}
	}
}

func TestLongNamesStayApartAndKeepTheirExtension(t *testing.T) {
	for _, prefix := range []string{strings.Repeat("é", 200), strings.Repeat("d/", 5000), strings.Repeat(strings.Repeat("d", 250)+"/", 40)} {
		a, b := Safe(prefix+"a/x.png"), Safe(prefix+"b/x.png")
		if a == b || !strings.HasSuffix(a, ".png") || !utf8.ValidString(a) {
			t.Errorf("%q and %q", a, b)
		}
	}
	if got := Safe(strings.Repeat("n", 300) + ".jpeg"); len(got) != view.MaxName || path.Ext(got) != ".jpeg" {
		t.Errorf("shortened to %q", got)
	}
}

func usable(component string) bool {
	return component != "" && component != "." && component != ".." && len(component) <= view.MaxName && !strings.ContainsAny(component, "/\x00")
}

func TestAnyStoredNameIsShownSafely(t *testing.T) {
	pieces := []string{
		"/", "/", `\`, ".", "..", "a", "é", "\xff", "\x00", "%2F", "%2e", "%", "?", "#", "@", ":", "file:", "s3://", ".png", " ",
		strings.Repeat("長", 84), strings.Repeat("x", 254), strings.Repeat("d/", 100), strings.Repeat("\x00", 90), strings.Repeat("\x80", 300),
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var stored string
		for range random.IntN(1 << random.IntN(8)) {
			stored += pieces[random.IntN(len(pieces))]
		}
		wantShownSafely(t, stored)
	}
}

func FuzzStoredName(f *testing.F) {
	for _, stored := range []string{"a/b.png", `C:\..\a`, "https://u:p@host/a%2F%2e%2e?q#f", "\x00/" + strings.Repeat("長", 90) + ".txt"} {
		f.Add(stored)
	}
	f.Fuzz(wantShownSafely)
}

func wantShownSafely(t *testing.T, stored string) {
	if one := SafeComponent(stored); !usable(one) || Safe("d/"+one) != "d/"+one {
		t.Fatalf("SafeComponent(%q) = %q", stored, one)
	}
	shown := Safe(stored)
	if shown == "" {
		if !urlScheme.MatchString(stored) && strings.Trim(stored, `/\.`) != "" {
			t.Fatalf("%q was dropped", stored)
		}
		return
	}
	parts := strings.Split(shown, "/")
	if len(parts) > MaxDepth || len(shown) > MaxPath || slices.ContainsFunc(parts, func(p string) bool { return !usable(p) }) {
		t.Fatalf("Safe(%q) = %q", stored, shown)
	}
	if utf8.ValidString(stored) && !strings.Contains(stored, "%") && !utf8.ValidString(shown) {
		t.Fatalf("Safe(%q) cuts a character", stored)
	}
	seen := map[string]bool{shown: true}
	for i := range 6 {
		marked := WithRow(shown, int64(i%2), i/2)
		if seen[marked] || path.Dir(marked) != path.Dir(shown) || !usable(path.Base(marked)) {
			t.Fatalf("WithRow(%q, %d, %d) = %q", shown, i%2, i/2, marked)
		}
		seen[marked] = true
	}
}

// A template is its own text, if each field stands for itself.
func FuzzTemplate(f *testing.F) {
	f.Add("{label}/{{{name}}}.txt")
	f.Fuzz(func(t *testing.T, text string) {
		template, err := ParseTemplate(text)
		if err != nil || strings.Contains(text, "\x00") {
			return
		}
		parts := strings.Split(template.Expand(func(field string) string { return "\x00" + field + "\x00" }), "\x00")
		for i, part := range parts {
			parts[i] = "{" + part + "}"
			if i%2 == 0 {
				parts[i] = strings.NewReplacer("{", "{{", "}", "}}").Replace(part)
			}
		}
		if got := strings.Join(parts, ""); got != text {
			t.Errorf("%q is read as %q", text, got)
		}
	})
}

func TestMadeUpNames(t *testing.T) {
	for _, c := range [][2]string{
		{WithRow("d.x/a.png", 12, 0), "d.x/a~12.png"},
		{WithRow("d.x/a", 12, 2), "d.x/a~12~2"},
		{WithRow(".env", 3, 0), ".env~3"},
		{RowName(12), "000012"},
		{RowName(1234567), "1234567"},
		{SafeComponent("AC/DC"), "AC%2FDC"},
		{Extension(" Image/JPEG; q=1"), ".jpg"},
		{Extension("application/octet-stream"), ""},
		{TypeByName("a.b/C.JPEG"), "image/jpeg"},
		{TypeByName("a.png/c"), ""},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestSniff(t *testing.T) {
	picture := image.NewGray(image.Rect(0, 0, 2, 2))
	var asPNG, asJPEG, asGIF bytes.Buffer
	_, _, _ = png.Encode(&asPNG, picture), jpeg.Encode(&asJPEG, picture, nil), gif.Encode(&asGIF, picture, nil)
	for head, want := range map[string]string{
		asPNG.String():                     ".png",
		asJPEG.String():                    ".jpg",
		asGIF.String():                     ".gif",
		"%PDF-1.7\n":                       ".pdf",
		"RIFF\x24\x00\x00\x00WAVEfmt ":     ".wav",
		"fLaC\x00\x00\x00\x22":             ".flac",
		`{"a": [1, 2]}`:                    ".json",
		"Well, yes.\nOr rather, no.\n":     ".txt",
		strings.Repeat("長", SniffSize):     ".txt",
		"":                                 ".bin",
		"\x00":                             ".bin",
		strings.Repeat("\x00", SniffSize):  ".bin",
		"\x9c\xe3\x51\xf7\xa0\x88\x41\xd2": ".bin",
	} {
		mediaType, ext := Sniff([]byte(head))
		if ext != want || ext != ".bin" && Extension(mediaType) != ext {
			t.Errorf("Sniff(%.20q) = %s, %s, want %s", head, mediaType, ext, want)
		}
	}
}

func TestTemplate(t *testing.T) {
	template, err := ParseTemplate("{label}/{{{row}}}-{label}.x")
	if err != nil {
		t.Fatal(err)
	}
	if got := template.Expand(strings.ToUpper); got != "LABEL/{ROW}-LABEL.x" || !slices.Equal(template.Fields(), []string{"label", "row"}) {
		t.Errorf("%q from %q", got, template.Fields())
	}
	for _, bad := range []string{"", "label", "{", "{}", "{a{b}", "{a}}"} {
		if _, err := ParseTemplate(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

// A new hash would make every backup tool read every file again.
func TestInoIsFixed(t *testing.T) {
	if got := Ino("a/b", []byte("sum")); got != 0x6a3ca4a510ed384b {
		t.Errorf("Ino = %#x", got)
	}
	if Ino("a", []byte("b")) == Ino("ab", nil) || Ino("a", nil) == Ino("a", []byte("b")) {
		t.Error("inode numbers collide")
	}
}
