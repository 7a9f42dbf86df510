// Package receipts holds the committed counts that "checker budgets" must
// measure again. Each is a file in testdata, named after its budget, with one
// line for each reading.
package receipts

import (
	"embed"
	"io/fs"
)

// Dir is the folder of the receipts, from the top of the module.
const Dir = "budgets/receipts/testdata"

//go:embed testdata
var files embed.FS

// Files returns the receipts as they were when the program was built.
func Files() fs.FS {
	dir, _ := fs.Sub(files, "testdata") // it fails only for a malformed name
	return dir
}
