// Package runbooks embeds the pages beside it, so that the exporter serves the same copy.
package runbooks

import "embed"

// Pages holds one Markdown file for each alert, and those that they share.
//
//go:embed *.md
var Pages embed.FS
