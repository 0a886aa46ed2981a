package job

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/parquetfs/parquetfs/internal/codec/crypt"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/history"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/workspace"
	"github.com/parquetfs/parquetfs/option"
)

// protection is how one shard is encrypted.
type protection struct {
	isEncrypted bool
	// locked says why the rest is not known: a key is missing or wrong.
	locked   error
	settings *parquet.Encryption
	// keys has every column, and the zero Key for one in plaintext.
	keys map[string]parquet.Key
	// externalAbove is the length over which a file lies beside the shard in plaintext, or nil.
	externalAbove *int64
}

// protectionOf takes a damaged shard for a plain one unless it shows signs of encryption,
// so that a revert can still repair it.
func protectionOf(opener *datafile.Opener, shard *catalog.Shard) (*protection, error) {
	f, err := shard.Borrow().Load(opener)
	switch {
	case err == nil:
	case isEncrypted(shard), errors.Is(err, crypt.ErrAuthentication):
		return &protection{isEncrypted: true, locked: err}, nil
	case errors.Is(err, corrupt.Err):
		return &protection{}, nil
	default:
		return nil, err
	}
	p := &protection{isEncrypted: f.Encrypted(), keys: map[string]parquet.Key{}}
	if !p.isEncrypted {
		return p, nil
	}
	p.settings, p.locked = f.Encryption()
	for _, column := range f.Schema().Columns() {
		key, hasOwn := p.settings.ColumnKeys[column.Path()]
		if !hasOwn {
			key = p.settings.FooterKey
		}
		p.keys[column.Path()] = key
	}
	options, err := schema.OptionsOf(f.File)
	if options.WritesExternal() {
		p.externalAbove = options.ExternalThreshold
	}
	return p, err
}

// isSameKey needs both parts: an id may be given to a new key, and a key may be wrapped
// again under a new master key.
func isSameKey(a, b parquet.Key) bool {
	return bytes.Equal(a.Bytes, b.Bytes) && bytes.Equal(a.Metadata, b.Metadata)
}

// weakness says how an older shard is less protected than an encrypted one of now, in words
// that follow "version 3". It is "" if the older one is not.
func (p *protection) weakness(now *protection) (string, error) {
	old, current := p.settings, now.settings
	switch {
	case !p.isEncrypted:
		return "is not encrypted", nil
	case now.locked != nil:
		return "", fmt.Errorf("its keys are needed, to check that the older version has the same: %w", now.locked)
	case p.locked != nil:
		return "does not open with the keys that were given", nil //nolint:nilerr // that is the answer
	case !isSameKey(old.FooterKey, current.FooterKey):
		return "has another footer key", nil
	case old.PlaintextFooter && !current.PlaintextFooter:
		return "has a plaintext footer", nil
	case old.CTR && !current.CTR:
		return "has pages that are not authenticated", nil
	case len(current.AADPrefix) > 0 && !bytes.Equal(old.AADPrefix, current.AADPrefix):
		return "lacks the AAD prefix", nil
	case current.SupplyAADPrefix && !old.SupplyAADPrefix:
		return "stores the AAD prefix", nil
	case p.externalAbove != nil && (now.externalAbove == nil || *p.externalAbove < *now.externalAbove):
		return "keeps more files beside the table, in plaintext", nil
	}
	for _, column := range slices.Sorted(maps.Keys(p.keys)) {
		switch {
		case p.columnMatches(column, now):
		case p.keys[column].Bytes == nil:
			return fmt.Sprintf("has the column %q in plaintext", column), nil
		default:
			return fmt.Sprintf("has the column %q under another key", column), nil
		}
	}
	return "", nil
}

// columnMatches reports whether a column of an older shard has the key that it would need now.
func (p *protection) columnMatches(column string, now *protection) bool {
	key := p.keys[column]
	covers := func(needed parquet.Key) bool { return needed.Bytes == nil || isSameKey(key, needed) }
	if needed, remains := now.keys[column]; remains {
		return covers(needed)
	}
	// The column is gone, and any new one may hold its values.
	isInUse := isSameKey(key, now.settings.FooterKey)
	for other, needed := range now.keys {
		if _, isOld := p.keys[other]; !isOld && !covers(needed) {
			return false
		}
		isInUse = isInUse || isSameKey(key, needed)
	}
	return isInUse
}

// envAt returns a silent Env for all of one version, or of the newest if snapshot is "".
// Each version needs its own, since a store shows only one version of a table.
func envAt(read option.Read, snapshot string) (*datafile.Env, error) {
	read.Snapshot, read.Where, read.Salvage, read.Notify = snapshot, "", false, nil
	return datafile.NewEnv(read)
}

// versionShards is the shards of one version of a source, by location.
type versionShards struct {
	opener *datafile.Opener
	shards map[string]*catalog.Shard
}

func listShards(env *datafile.Env, location string) (versionShards, error) {
	v := versionShards{env.Opener, map[string]*catalog.Shard{}}
	c, err := catalog.List(env, []string{location})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, catalog.ErrNoTables) {
		return v, nil
	}
	if err != nil {
		return v, err
	}
	for _, shard := range c.Shards() {
		v.shards[shard.Location] = shard
	}
	return v, nil
}

// encrypted returns each distinct protection among some shards, but for the plain ones.
func (v versionShards) encrypted(isChosen func(location string) bool) (distinct []*protection, err error) {
	for _, location := range slices.Sorted(maps.Keys(v.shards)) {
		if !isChosen(location) {
			continue
		}
		p, err := protectionOf(v.opener, v.shards[location])
		if err != nil {
			return nil, err
		}
		if p.isEncrypted && !slices.ContainsFunc(distinct, p.equals) {
			distinct = append(distinct, p)
		}
	}
	return distinct, nil
}

func (p *protection) equals(other *protection) bool {
	there, errThere := p.weakness(other)
	back, errBack := other.weakness(p)
	return there+back == "" && errThere == nil && errBack == nil && maps.EqualFunc(p.keys, other.keys, isSameKey)
}

// findWeakness says how the version id of a table is less protected than the table is now,
// in words that follow "version 3", or returns "". It reads only the footers that it must.
func findWeakness(ctx context.Context, env *datafile.Env, log *catalog.Log, table, id string) (weakness string, err error) {
	oldEnv, err := envAt(env.Options, id)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, oldEnv.Close()) }()
	now, err := listShards(env, table)
	if err != nil {
		return "", err
	}
	old, err := listShards(oldEnv, table)
	if err != nil {
		return "", err
	}
	isUnchanged := func(location string) bool { return hasSameVersion(old.shards[location], now.shards[location]) }
	if log.History != nil {
		snapshot, err := log.Snapshot(ctx, id)
		if err != nil {
			return "", err
		}
		isUnchanged = func(location string) bool {
			return snapshot.IsCurrent(strings.TrimPrefix(filepath.ToSlash(strings.TrimPrefix(location, table)), "/"))
		}
	}
	changed := slices.DeleteFunc(slices.Sorted(maps.Keys(old.shards)), isUnchanged)
	if len(changed) == 0 {
		return "", nil
	}
	// An older shard is compared with each that may hold its rows now: the one of its name and
	// those that have been added since, or all of them if its name is gone.
	added, err := now.encrypted(func(location string) bool { return old.shards[location] == nil })
	if err != nil {
		return "", err
	}
	all := sync.OnceValues(func() ([]*protection, error) { return now.encrypted(func(string) bool { return true }) })
	for _, location := range changed {
		var successors []*protection
		if sameName := now.shards[location]; sameName == nil {
			successors, err = all()
		} else {
			var p *protection
			p, err = protectionOf(now.opener, sameName)
			successors = append(slices.Clip(added), p)
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return "", err
		}
		if weakness, err := old.weakness(location, successors); weakness != "" || err != nil {
			if weakness != "" && location != table {
				weakness += " (in " + store.Display(location) + ")"
			}
			return weakness, err
		}
	}
	return "", nil
}

func (v versionShards) weakness(location string, successors []*protection) (string, error) {
	read := sync.OnceValues(func() (*protection, error) { return protectionOf(v.opener, v.shards[location]) })
	for _, successor := range successors {
		if !successor.isEncrypted {
			continue
		}
		p, err := read()
		if err != nil {
			return "", err
		}
		if weakness, err := p.weakness(successor); weakness != "" || err != nil {
			return weakness, err
		}
	}
	return "", nil
}

// hasSameVersion is false in any doubt.
func hasSameVersion(a, b *catalog.Shard) bool {
	if a == nil || b == nil {
		return false
	}
	if a.Lake != nil { // a lake never writes to a file twice
		return true
	}
	first, errFirst := a.Object()
	second, errSecond := b.Object()
	return errFirst == nil && errSecond == nil && first.Info().Version != "" && first.Info().Version == second.Info().Version
}

// checkProtection refuses a revert that would weaken a table's encryption, or change its keys.
func checkProtection(ctx context.Context, env *datafile.Env, log *catalog.Log, location, table, id string) error {
	weakness, err := findWeakness(ctx, env, log, table, id)
	name := store.Display(location)
	if err != nil {
		return fmt.Errorf("%s was not reverted: %w", name, err)
	}
	if weakness == "" {
		return nil
	}
	// convert writes one table, so it cannot stand in for a dataset or a lake.
	operands := []string{naming.ShellWord(name), "NEW"}
	if c, err := catalog.List(env, []string{location}); err == nil && log.History != nil && c.IsOneTable() && !isDataset(env, location) {
		operands = []string{setting.Force.String(), operands[0], operands[0]}
		if !c.IsOneFile {
			operands = slices.Insert(operands, 0, setting.ShardSize.To("1G").String())
		}
	}
	return fmt.Errorf("%s was not reverted, since that would undo the encryption that it has now: version %s %s; "+
		"to write that version again, run %v with %v, %v and any other options for encrypting, or with %v; "+
		"if reading it takes another key file or AAD prefix, convert it to a decrypted copy first, and then convert that",
		name, id, weakness, setting.Snapshot.To(id).In("convert", operands...), setting.KeyFile, setting.FooterKey, setting.Decrypt)
}

// isDataset is true in any doubt.
func isDataset(env *datafile.Env, location string) bool {
	isDescribed, err := hasCard(env, location)
	return isDescribed || err != nil
}

// notifyOfExposure tells the user who has just written an encrypted table what is left of the
// one that it replaced, if that is less protected.
func (o *output) notifyOfExposure(out string) {
	prune := func(table string, with ...string) setting.Command {
		return setting.KeyFile.To(naming.ShellWord(cmp.Or(o.job.Read.KeyFile, "FILE"))).In("prune", append(with, naming.ShellWord(table))...)
	}
	name, tables := store.Display(out), history.Over(out)
	if _, err := store.ParseHub(out); err == nil {
		if exposed := o.exposedVersion(out); exposed != "" {
			o.env.Notify(fmt.Sprintf("%s keeps its older versions as they were, and %s; to drop them, squash the history of each branch with huggingface_hub's super_squash_history, and check that no tag or pull request leads to them", name, exposed))
		}
	}
	for _, table := range tables {
		if table == workspace.Resolved(out) {
			table = out
		}
		if exposed := o.exposedVersion(table); exposed != "" {
			o.env.Notify(fmt.Sprintf("the history of %s keeps its older versions as they were, and %s; %v drops them", table, exposed, prune(table, setting.Keep.To("1").String())))
		}
	}
	if len(tables) > 0 || store.IsRemote(out) || o.plan.Externals != nil {
		return
	}
	if folder := store.ExternalFolder(out, false); holdsFiles(folder) {
		o.env.Notify(fmt.Sprintf("%s still holds external files in plaintext, which %s no longer uses; %v removes them", folder, name, prune(out)))
	}
}

func holdsFiles(folder string) bool {
	entries, _ := os.ReadDir(folder)
	return len(entries) > 0
}

// exposedVersion says how the version before the newest is less protected, or returns "".
func (o *output) exposedVersion(table string) string {
	const unknown = "they may be less encrypted"
	env, err := envAt(o.job.Read, "") // the job's own may be showing an older version
	if err != nil {
		return unknown
	}
	defer env.Close()
	log, err := catalog.OpenLog(o.ctx, env, table)
	if err != nil {
		return unknown
	}
	if log.History != nil {
		table = log.History.Table()
	}
	isNewest := true
	for v, err := range log.Versions(o.ctx) {
		if err != nil {
			return unknown
		}
		if wasMissing := v.Bytes != nil && *v.Bytes == 0; isNewest || wasMissing {
			isNewest = false
			continue
		}
		switch weakness, err := findWeakness(o.ctx, env, log, table, v.ID); {
		case err != nil:
			return unknown
		case weakness != "":
			return "version " + v.ID + " " + weakness
		}
		break
	}
	return ""
}
