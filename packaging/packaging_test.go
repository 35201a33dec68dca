// Package packaging holds what releases are built from. Its tests keep those
// files in step with the program, without building a release.
package packaging

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/warren/warren/internal/cli"
	"github.com/warren/warren/internal/config"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func noVariables(string) string { return "" }

func help(t *testing.T, program string) string {
	t.Helper()
	var out strings.Builder
	if code := cli.Run(t.Context(), cli.Process{Args: []string{program, "--help"}, Getenv: noVariables, Stdout: &out, Stderr: &out}); code != 0 {
		t.Fatalf("%s --help exited with %d: %s", program, code, &out)
	}
	return out.String()
}

func TestLinksAreTheProgramsTools(t *testing.T) {
	links, own := strings.Fields(read(t, "links")), help(t, "warren")
	for _, link := range links {
		if help(t, link) == own {
			t.Errorf("the link %s acts as no tool", link)
		}
	}
	tools := regexp.MustCompile(`\((rabbitmq[\w-]+)\)`).FindAllStringSubmatch(own, -1)
	if len(tools) == 0 {
		t.Fatalf("the help names no tools:\n%s", own)
	}
	for _, tool := range tools {
		if !slices.Contains(links, tool[1]) {
			t.Errorf("the tool %s gets no link; add it to packaging/links", tool[1])
		}
	}
}

func TestSettingsIncludeRabbitMQs(t *testing.T) {
	shipped := read(t, "warren.conf")
	defaults, _, err := config.Load("", noVariables)
	if err != nil {
		t.Fatal(err)
	}
	unset := defaults.ClusterName
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"no RabbitMQ":       {nil, unset},
		"its file":          {map[string]string{"rabbitmq/rabbitmq.conf": "a"}, "a"},
		"its conf.d alone":  {map[string]string{"rabbitmq/conf.d/10.conf": "a"}, "a"},
		"its conf.d wins":   {map[string]string{"rabbitmq/rabbitmq.conf": "a", "rabbitmq/conf.d/10.conf": "b"}, "b"},
		"Warren's wins":     {map[string]string{"rabbitmq/conf.d/99.conf": "a", "warren/conf.d/10.conf": "b"}, "b"},
		"leftovers ignored": {map[string]string{"rabbitmq/rabbitmq.conf.rpmsave": "a", "rabbitmq/old-rabbitmq.conf": "b", "rabbitmq/rabbitmq-env.conf": "c"}, unset},
	} {
		t.Run(name, func(t *testing.T) {
			files := fstest.MapFS{"warren/warren.conf": {Data: []byte(shipped)}}
			for path, clusterName := range c.files {
				files[path] = &fstest.MapFile{Data: []byte("cluster_name = " + clusterName)}
			}
			etc := t.TempDir()
			if err := os.CopyFS(etc, files); err != nil {
				t.Fatal(err)
			}
			cfg, warnings, err := config.Load(filepath.Join(etc, "warren", "warren.conf"), noVariables)
			if err != nil || len(warnings) > 0 || cfg.ClusterName != c.want {
				t.Errorf("cluster_name is %q, with warnings %q and error %v; want %q and neither", cfg.ClusterName, warnings, err, c.want)
			}
		})
	}
}

func TestExampleSettingsAreValid(t *testing.T) {
	shipped := read(t, "warren.conf")
	uncommented := regexp.MustCompile(`(?m)^# (\S+ = )`).ReplaceAllString(shipped, "$1")
	if uncommented == shipped {
		t.Fatal("warren.conf has no examples")
	}
	etc := t.TempDir()
	if err := os.CopyFS(etc, fstest.MapFS{"warren/warren.conf": {Data: []byte(uncommented)}}); err != nil {
		t.Fatal(err)
	}
	if _, warnings, err := config.Load(filepath.Join(etc, "warren", "warren.conf"), noVariables); err != nil || len(warnings) > 0 {
		t.Errorf("warnings %q, error %v", warnings, err)
	}
}

func TestClusterExamplesAreValid(t *testing.T) {
	for file, variable := range map[string]string{"cluster/compose.yaml": "HOSTNAME", "cluster/kubernetes.yaml": "POD_NAME"} {
		block := regexp.MustCompile(`(?m)\|\n((?: +\S+ = .*\n)+)`).FindStringSubmatch(read(t, file))
		if block == nil {
			t.Fatalf("%s holds no settings", file)
		}
		env := map[string]string{variable: "warren-1", "WARREN_CLUSTER_SECRET": strings.Repeat("s", 64)}
		cfg, warnings, err := config.Parse(file, []byte(strings.ReplaceAll(block[1], "$$", "$")), func(name string) string { return env[name] })
		if err != nil || len(warnings) > 0 || len(cfg.Cluster.Peers) != 3 || cfg.Cluster.Listen != ":25672" {
			t.Errorf("%s: peers %v and listener %q, with warnings %q and error %v", file, cfg.Cluster.Peers, cfg.Cluster.Listen, warnings, err)
		}
	}
}
