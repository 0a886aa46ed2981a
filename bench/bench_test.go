package main

import (
	"slices"
	"strings"
	"testing"
)

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		test    test
		figures []figure
		want    string
		passed  bool
	}{
		{test{baselines: []baseline{{minSpeed: 1.5}}}, []figure{{value: 10}, {value: 20}}, "| 2.00x | at least 1.5x its speed | met |", true},
		{test{baselines: []baseline{{minSpeed: 1.5}}}, []figure{{value: 20}, {value: 10}}, "| 0.50x | at least 1.5x its speed | **missed** |", false},
		{test{baselines: []baseline{{maxRatio: 1.1}}}, []figure{{value: 12}, {value: 10}}, "| 1.20x | at most 1.1x its figure | **missed** |", false},
		{test{baselines: []baseline{{maxRatio: 1.1}}}, []figure{{failed: true}, {value: 10}}, "**not measured**", false},
		{test{unit: "MiB", limit: 200}, []figure{{value: 201}}, "| at most 200 MiB | **missed** |", false},
	} {
		var row strings.Builder
		if passed := c.test.report(&row, c.figures); passed != c.passed || !strings.Contains(row.String(), c.want) {
			t.Errorf("passed: %v, in %s; want %s", passed, &row, c.want)
		}
	}
}

func TestTheStoreTakesOnlyChunksNearAnEdit(t *testing.T) {
	data := noise(seeded(1), 4*mib)
	if same, unrelated := newBytes(data, data), newBytes(nil, data); same != 0 || unrelated != len(data) {
		t.Errorf("%d new bytes in a copy, %d in a new file", same, unrelated)
	}
	if n := newBytes(data, slices.Insert(slices.Clone(data), mib, 1)); n < 8<<10 || n > 256<<10 {
		t.Errorf("%d new bytes after an insertion", n)
	}
}
