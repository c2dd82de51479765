package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhatCopyingDidToTheFileIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"```yaml\naccess: []\n```\n":                           ":1: has a Markdown code fence",
		"access:\n- namespaces: [a]\n\tqueues: [a/b/c]\n":      ":3: is indented with a tab",
		"access:\n- namespaces:\u00a0[a]\n  queues: [a/b/c]\n": ":2: has a no-break space",
		// A no-break space within a value is sound, and must not hide the real mistake.
		"access:\n- namespaces: [a\u00a0b]\n  queue: []\n": `:3: unknown key "queue"`,
	} {
		path := filepath.Join(t.TempDir(), "config.yml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path, map[string]any{"access": new(Access)}); !strings.HasPrefix(fmt.Sprint(err), path+want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}
