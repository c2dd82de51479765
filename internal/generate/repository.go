package generate

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"keda-backlog-exporter/alerts"
)

const chartFiles = "deploy/helm/keda-backlog-exporter/files"

// homes says in which of the repository's folders each part of the bundle lives.
var homes = map[string][]string{
	RulesFile:       {"alerts", chartFiles},
	DashboardsDir:   {".", chartFiles},
	AlertmanagerDir: {"deploy"},
}

// Repository returns every generated file of the repository at root, as it should be.
func Repository(root fs.FS) (Files, error) {
	bundle, err := Bundle(alerts.Defaults())
	if err != nil {
		return nil, err
	}
	files := Files{}
	for name, content := range bundle {
		part, _, _ := strings.Cut(name, "/")
		for _, home := range homes[part] {
			files[path.Join(home, name)] = content
		}
	}
	for name, sections := range pages() {
		page, err := fs.ReadFile(root, name)
		if err != nil {
			return nil, err
		}
		if files[name], err = Fill(page, sections); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return files, nil
}

// Fill replaces the named sections of a Markdown page. Each lies between
// <!-- generated: NAME --> and <!-- end -->; the rest of the page is kept.
func Fill(page []byte, sections map[string]string) ([]byte, error) {
	for name, text := range sections {
		begin, end := "<!-- generated: "+name+" -->\n", "<!-- end -->"
		section := regexp.MustCompile("(?s)" + regexp.QuoteMeta(begin) + ".*?" + end)
		if !section.Match(page) {
			return nil, fmt.Errorf("no section is marked %s and %s", strings.TrimSpace(begin), end)
		}
		page = section.ReplaceAllLiteral(page, []byte(begin+"\n"+text+"\n"+end))
	}
	return page, nil
}
