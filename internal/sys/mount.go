package sys

// Mount is one of ours in the kernel's mount table.
type Mount struct {
	Dir      string
	Source   string
	Owner    int
	Writable bool
	ID       string
	Device   string // as from DeviceAt; bind mounts and other namespaces share it
}
