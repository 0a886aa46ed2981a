package testutil

import "testing"

type outcome struct {
	testing.TB
	failed, skipped bool
}

func (o *outcome) Fatal(...any) { o.failed = true }
func (o *outcome) Skip(...any)  { o.skipped = !o.failed }

func TestWhatIsMissingFailsInCIAndSkipsElsewhere(t *testing.T) {
	for ci, want := range map[string]outcome{"true": {TB: t, failed: true}, "": {TB: t, skipped: true}} {
		t.Setenv("CI", ci)
		got := outcome{TB: t}
		Need(&got, "no such program")
		if got != want {
			t.Errorf("with CI=%q, failed is %v and skipped is %v", ci, got.failed, got.skipped)
		}
	}
}
