package setting

// The fields of option.Read that messages mention.
var (
	Columns       = Setting{Name: "Columns"}
	NameColumn    = Setting{Name: "NameColumn"}
	Name          = Setting{Name: "Name"}
	Metadata      = Setting{Name: "Metadata"}
	Sidecars      = Setting{Name: "Sidecars"}
	Where         = Setting{Name: "Where"}
	Decode        = Setting{Name: "Decode"}
	Snapshot      = Setting{Name: "Snapshot"}
	SelfRefs      = Setting{Name: "SelfRefs"}
	AllowExternal = Setting{Name: "AllowExternal"}
	MapExternal   = Setting{Name: "MapExternal"}
	NoVerify      = Setting{Name: "NoVerify"}
	Salvage       = Setting{Name: "Salvage"}
	KeyFile       = Setting{Name: "KeyFile"}
	UnwrapCommand = Setting{Name: "UnwrapCommand"}
	AADPrefix     = Setting{Name: "AADPrefix"}
	CacheSize     = Setting{Name: "CacheSize"}
	CacheDir      = Setting{Name: "CacheDir"}
	DiskCacheSize = Setting{Name: "DiskCacheSize"}
)

// Those of option.Write.
var (
	Format            = Setting{Name: "Format"}
	SelfRefThreshold  = Setting{Name: "SelfRefThreshold"}
	Level             = Setting{Name: "Level"}
	PageSize          = Setting{Name: "PageSize"}
	PageVersion       = Setting{Name: "PageVersion"}
	RowGroupSize      = Setting{Name: "RowGroupSize"}
	ShardSize         = Setting{Name: "ShardSize"}
	Chunking          = Setting{Name: "Chunking"}
	ExternalThreshold = Setting{Name: "ExternalThreshold"}
	ExternalPlaintext = Setting{Name: "ExternalPlaintext"}
	Dedupe            = Setting{Name: "Dedupe"}
	FooterKey         = Setting{Name: "FooterKey"}
	Cipher            = Setting{Name: "Cipher"}
	NoStoreAADPrefix  = Setting{Name: "NoStoreAADPrefix"}
	Decrypt           = Setting{Name: "Decrypt"}
	History           = Setting{Name: "History"}
	Message           = Setting{Name: "Message"}
	CreatePR          = Setting{Name: "CreatePR"}
	Unconditional     = Setting{Name: "Unconditional"}
)

// Those of fs.Options.
var (
	Writable    = Setting{Name: "Writable"}
	Staging     = Setting{Name: "Staging"}
	CommitAfter = Setting{Name: "CommitAfter"}
	Reapply     = Setting{Name: "Reapply"}
)

// Those that only a command has.
var (
	Force      = Setting{Name: "Force"}
	Foreground = Setting{Name: "Foreground"}
	Keep       = Setting{Name: "Keep"}
	DropClass  = Setting{Name: "DropClass"}
)
