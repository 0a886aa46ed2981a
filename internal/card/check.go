package card

import (
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Check compares the counts that each file records with the rows of each shard of the
// repository. If some have UnknownRows, only the splits whose rows are known are checked.
func (d *Dataset) Check(rows map[string]int64) (flaws []*InvalidError, err error) {
	configs, err := d.Configs(slices.Collect(maps.Keys(rows)))
	if d == nil || err != nil {
		return nil, err
	}
	for _, doc := range d.documents() {
		infos := doc.infos()
		for _, config := range configs {
			if child(d.declaration(config.Name), "filters") != nil { // it counts what they leave
				continue
			}
			for _, flaw := range miscounts(infos[config.Name], config, rows) {
				flaws = append(flaws, &InvalidError{File: doc.name, Err: flaw})
			}
		}
	}
	return flaws, nil
}

func miscounts(info *yaml.Node, config Config, rows map[string]int64) (flaws []error) {
	// A config without any shard has just not been downloaded.
	if child(info, "splits") == nil || config.size() == 0 {
		return nil
	}
	isPartial := slices.Contains(slices.Collect(maps.Values(rows)), UnknownRows)
	records := splitRecords(info)
	names := slices.Collect(maps.Keys(records))
	for _, split := range config.Splits {
		names = append(names, split.Name)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		files := config.files(name)
		actual, isKnown := sumRows(files, rows)
		recorded := numberOf(child(records[name], "num_examples"))
		split := name
		if config.Name != DefaultConfig {
			split += " of the config " + config.Name
		}
		switch {
		case !isKnown, isPartial && len(files) == 0:
		case records[name] == nil:
			flaws = append(flaws, fmt.Errorf("it does not count the %d rows of the split %s, so datasets refuses it; add the split", actual, split))
		case recorded != actual:
			flaws = append(flaws, fmt.Errorf("it says that the split %s has %d rows, but its shards have %d, so datasets refuses it; "+
				"fetch any shard that is missing, or correct num_examples", split, recorded, actual))
		}
	}
	return flaws
}

// MissingSplit returns a split that is recorded as having rows but has none of these files, or "".
// It looks only at the configs that have one of them.
func (d *Dataset) MissingSplit(files []string) (string, error) {
	configs, err := d.Configs(files)
	if err != nil {
		return "", err
	}
	for _, doc := range d.documents() {
		infos := doc.infos()
		for _, config := range configs {
			if missing := missingSplits(infos[config.Name], config); missing != nil && config.size() > 0 {
				return missing[0], nil
			}
		}
	}
	return "", nil
}

func missingSplits(info *yaml.Node, config Config) (missing []string) {
	records := splitRecords(info)
	for _, name := range slices.Sorted(maps.Keys(records)) {
		if len(config.files(name)) == 0 && numberOf(child(records[name], "num_examples")) > 0 {
			missing = append(missing, name)
		}
	}
	return missing
}

func sumRows(shards []string, rows map[string]int64) (sum int64, isKnown bool) {
	for _, name := range shards {
		if rows[name] == UnknownRows {
			return 0, false
		}
		sum += rows[name]
	}
	return sum, true
}
