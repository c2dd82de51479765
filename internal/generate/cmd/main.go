// Command cmd rewrites the repository's generated files. Run it from the root, as `make generate` does.
package main

import (
	"log"
	"os"

	"keda-backlog-exporter/internal/generate"
)

func main() {
	files, err := generate.Repository(os.DirFS("."))
	if err != nil {
		log.Fatal(err)
	}
	if err := files.Write("."); err != nil {
		log.Fatal(err)
	}
}
