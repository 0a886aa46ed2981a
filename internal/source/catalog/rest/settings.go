package rest

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	settingsFile   = ".pyiceberg.yaml"
	variablePrefix = "pyiceberg_catalog__"
)

// settings has a catalog's properties by their names in lower case. Nested ones are joined by dots.
type settings map[string]string

// isOn reads a boolean as pyiceberg does.
func (s settings) isOn(name string) bool {
	return slices.Contains([]string{"true", "t", "yes", "y", "on", "1"}, strings.ToLower(s[name]))
}

// fold spells a name as pyiceberg reads it from a variable's.
func fold(name string) string {
	return strings.NewReplacer("__", ".", "_", "-").Replace(strings.ToLower(name))
}

// advise says where a setting goes.
func advise(catalog, setting string) string {
	variable := strings.NewReplacer(".", "__", "-", "_").Replace(variablePrefix + catalog + "." + setting)
	return fmt.Sprintf("set %s under its name in ~/%s, or $%s", setting, settingsFile, strings.ToUpper(variable))
}

// loadSettings puts the variables over the first file that pyiceberg would find.
func loadSettings(catalog string) (settings, error) {
	all, err := readFirstFile()
	if err != nil {
		return nil, err
	}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		name, isSetting := strings.CutPrefix(strings.ToLower(name), variablePrefix)
		owner, setting, isWhole := strings.Cut(name, "__")
		if !isSetting || !isWhole || value == "" {
			continue
		}
		if all[fold(owner)] == nil {
			all[fold(owner)] = settings{}
		}
		all[fold(owner)][fold(setting)] = value
	}
	found, known := all[fold(catalog)], slices.Sorted(maps.Keys(all))
	switch {
	case found != nil:
		return found, nil
	case len(known) == 0:
		return nil, fmt.Errorf("no catalog is set up; for one called %s, %s", catalog, advise(catalog, "uri"))
	}
	return nil, fmt.Errorf("there is no catalog called %q in the settings, which have %s; to add it, %s", catalog, strings.Join(known, ", "), advise(catalog, "uri"))
}

func readFirstFile() (map[string]settings, error) {
	home, _ := os.UserHomeDir()
	for _, dir := range []string{os.Getenv("PYICEBERG_HOME"), home, "."} {
		path := filepath.Join(dir, settingsFile)
		data, err := os.ReadFile(path)
		if dir == "" || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		all, err := parseFile(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if len(all) > 0 {
			return all, nil
		}
	}
	return map[string]settings{}, nil
}

// parseFile takes every value as the text that it is written as.
func parseFile(data []byte) (map[string]settings, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil || len(document.Content) == 0 {
		return nil, err
	}
	all := map[string]settings{}
	for name, catalog := range members(members(document.Content[0])["catalog"]) {
		if catalog.Kind != yaml.MappingNode {
			return nil, fmt.Errorf("line %d: the catalog %s must have its settings below it, such as uri: URL", catalog.Line, name)
		}
		all[fold(name)] = settings{}
		all[fold(name)].add("", catalog)
	}
	return all, nil
}

func members(mapping *yaml.Node) map[string]*yaml.Node {
	found := map[string]*yaml.Node{}
	if mapping != nil && mapping.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(mapping.Content, 2) {
			found[strings.ToLower(pair[0].Value)] = pair[1]
		}
	}
	return found
}

func (s settings) add(prefix string, mapping *yaml.Node) {
	for name, value := range members(mapping) {
		if !strings.HasPrefix(name, "header.") {
			name = fold(name)
		}
		if value.Kind == yaml.ScalarNode {
			s[prefix+name] = value.Value
		}
		s.add(prefix+name+".", value)
	}
}
