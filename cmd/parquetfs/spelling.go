package main

import "github.com/parquetfs/parquetfs/internal/setting"

// flagNames gives the flag for each setting that a message may mention.
var flagNames = map[string]string{
	setting.Columns.Name:           "column",
	setting.NameColumn.Name:        "name-column",
	setting.Name.Name:              "name",
	setting.Metadata.Name:          "metadata",
	setting.Sidecars.Name:          "sidecar",
	setting.Where.Name:             "where",
	setting.Decode.Name:            "decode",
	setting.Snapshot.Name:          "snapshot",
	setting.SelfRefs.Name:          "self-refs",
	setting.AllowExternal.Name:     "allow-external",
	setting.MapExternal.Name:       "map-external",
	setting.NoVerify.Name:          "no-verify",
	setting.Salvage.Name:           "salvage",
	setting.KeyFile.Name:           "keys",
	setting.UnwrapCommand.Name:     "unwrap-command",
	setting.AADPrefix.Name:         "aad-prefix",
	setting.CacheSize.Name:         "cache-size",
	setting.CacheDir.Name:          "cache-dir",
	setting.DiskCacheSize.Name:     "disk-cache-size",
	setting.Format.Name:            "format",
	setting.SelfRefThreshold.Name:  "self-ref-threshold",
	setting.Level.Name:             "level",
	setting.PageSize.Name:          "page-size",
	setting.PageVersion.Name:       "page-version",
	setting.RowGroupSize.Name:      "row-group-size",
	setting.ShardSize.Name:         "shard-size",
	setting.Chunking.Name:          "chunking",
	setting.ExternalThreshold.Name: "external-threshold",
	setting.ExternalPlaintext.Name: "external-plaintext",
	setting.Dedupe.Name:            "dedupe",
	setting.FooterKey.Name:         "footer-key",
	setting.Cipher.Name:            "cipher",
	setting.NoStoreAADPrefix.Name:  "no-store-aad-prefix",
	setting.Decrypt.Name:           "decrypt",
	setting.History.Name:           "history",
	setting.Message.Name:           "message",
	setting.CreatePR.Name:          "create-pr",
	setting.Unconditional.Name:     "risk-lost-updates",
	setting.Writable.Name:          "rw",
	setting.Staging.Name:           "staging",
	setting.CommitAfter.Name:       "commit-after",
	setting.Reapply.Name:           "reapply",
	setting.Force.Name:             "force",
	setting.Foreground.Name:        "foreground",
	setting.Keep.Name:              "keep",
	setting.DropClass.Name:         "drop-class",
}

// asFlag spells a setting as it is typed on the command line.
func asFlag(s setting.Setting) string {
	flag := "--" + flagNames[s.Name]
	switch s.Value {
	case "":
		return flag
	case "false": // a switch takes its value only after an equals sign
		return flag + "=false"
	}
	return flag + " " + s.Value
}
