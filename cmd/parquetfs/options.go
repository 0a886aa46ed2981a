package main

import (
	"errors"
	"fmt"
	"strings"
)

// applyOptions is the flag -o.
func (a *app) applyOptions(list string) error {
	for _, option := range splitOptions(list) {
		if a.command.Name() == "mount" && a.applyMountOption(option) {
			continue
		}
		if err := a.applyFlagOption(option); err != nil {
			return usagef("-o %s: %w", option, err)
		}
	}
	return nil
}

// splitOptions splits at commas, except after a backslash or inside double
// quotes. The quotes stay, since the kernel wants them around a context.
func splitOptions(list string) []string {
	var options []string
	var option []byte
	inQuotes := false
	for i := 0; i <= len(list); i++ {
		switch {
		case i == len(list) || list[i] == ',' && !inQuotes:
			if len(option) > 0 {
				options = append(options, string(option))
			}
			option = nil
		case strings.HasPrefix(list[i:], `\,`):
			option = append(option, ',')
			i++
		default:
			inQuotes = inQuotes != (list[i] == '"')
			option = append(option, list[i])
		}
	}
	return options
}

// applyMountOption reports whether an option is one of mount(8)'s.
func (a *app) applyMountOption(option string) bool {
	name, _, _ := strings.Cut(option, "=")
	switch name {
	case "rw": // mount(8) passes it unasked, so it cannot mean --rw
		a.plainRW = true
	case "dev", "suid": // likewise
	case "nodev", "nosuid", "default_permissions": // always so
	case "defaults", "auto", "noauto", "nofail", "_netdev", "comment",
		"user", "users", "nouser", "owner", "group", "nonempty": // for whoever reads fstab
	case "ro":
		a.readOnly = true
	case "exec", "noexec", "sync", "async", "dirsync",
		"atime", "noatime", "diratime", "nodiratime", "relatime", "norelatime", "strictatime", "lazytime",
		"context", "fscontext", "defcontext", "rootcontext":
		a.MountOptions = append(a.MountOptions, option)
	default:
		return strings.HasPrefix(strings.ToLower(name), "x-")
	}
	return true
}

// applyFlagOption applies an option that stands for a long flag.
func (a *app) applyFlagOption(option string) error {
	const javaChunking = "parquet.page.content-defined-chunking."
	name, value, hasValue := strings.Cut(option, "=")
	value = strings.Trim(value, `"`)
	switch name {
	case "writable":
		name = "rw"
	case "remount":
		return errors.New("a mount cannot change; unmount it and mount again")
	case "parquet.page.size":
		name = "page-size"
	case "parquet.page.row.count.limit":
		name = "page-row-limit"
	case javaChunking + "min.size":
		name = "chunk-min"
	case javaChunking + "max.size":
		name = "chunk-max"
	case javaChunking + "norm.level":
		name = "chunk-norm-level"
	case javaChunking + "enabled":
		enabled, err := parseSwitch(value)
		if err != nil {
			return err
		}
		name, value = "chunking", "off"
		if enabled {
			value = "arrow"
		}
	}

	name = strings.ReplaceAll(name, "_", "-")
	f, ok := findFlag(a.command, name)
	switch {
	case !ok && !hasValue && strings.ContainsAny(name, "./"):
		return fmt.Errorf("-o takes options, not an output; write: parquetfs %s", a.command.Use)
	case !ok:
		return unknownFlag(a.command, name)
	case !hasValue && f.value != "":
		return fmt.Errorf("write %s=%s", option, f.value)
	case !hasValue:
		value = "true"
	}
	a.command.Flags().Lookup(name).Changed = true
	return f.Set(value)
}
