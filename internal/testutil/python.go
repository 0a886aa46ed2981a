package testutil

// WithoutPandas starts a Python script that has no use for pandas. pyarrow imports
// it wherever it is installed, which takes longer than most scripts do.
const WithoutPandas = `
import sys
class WithoutPandas:
    def find_spec(name, path, target=None):
        if name == "pandas": raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, WithoutPandas)
`
