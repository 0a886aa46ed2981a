package setting

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestAnErrorIsWordedForItsReader(t *testing.T) {
	err := Errorf("%w; pass %v, or run %v", io.EOF, Format.To("hub"), Salvage.In("extract", "a.parquet"))
	if want := "EOF; pass option Format=hub, or run `parquetfs extract a.parquet` with option Salvage"; err.Error() != want {
		t.Errorf("a program reads %q, want %q", err, want)
	}

	SpellAsFlags(func(s Setting) string { return "<" + s.Name + s.Value + ">" })
	defer SpellAsFlags(nil)
	if want := "EOF; pass <Formathub>, or run `parquetfs extract <Salvage> a.parquet`"; err.Error() != want {
		t.Errorf("a command's user reads %q, want %q", err, want)
	}
}

func TestMentionsSeesThroughWrapping(t *testing.T) {
	inner := Errorf("%w; run %v", io.EOF, Salvage.In("extract"))
	err := fmt.Errorf("a.parquet: %w", Errorf("%w, or pass %v", inner, Format.To("hub")))
	for s, want := range map[Setting]bool{Salvage: true, Format: true, Where: false} {
		if got := Mentions(err, s); got != want {
			t.Errorf("Mentions(%v) = %v", s, got)
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Error("the cause is lost")
	}
}
