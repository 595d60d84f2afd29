// Command olm turns the single-file manifest into an OLM bundle, and validates the bundle.
package main

import (
	"flag"
	"fmt"
	"os"
)

func main() {
	manifest := flag.String("manifest", "", "the output of hack/manifest")
	source := flag.String("source", "", "the checkout, for the chart's metadata and the examples")
	out := flag.String("out", "", "the folder to write the bundle to")
	flag.Parse()
	if *manifest == "" || *source == "" || *out == "" {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(*manifest, *source, *out); err != nil {
		fmt.Fprintln(os.Stderr, "olm:", err)
		os.Exit(1)
	}
}

func run(manifest, source, out string) error {
	if err := generate(manifest, source, out); err != nil {
		return err
	}
	warnings, err := validate(out)
	for _, warning := range warnings {
		fmt.Fprintln(os.Stderr, warning)
	}
	return err
}
