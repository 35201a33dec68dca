package plugins

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const both = "rabbitmq_management rabbitmq_shovel"
	for text, want := range map[string]string{
		"[rabbitmq_shovel,rabbitmq_management].\n":                                      both,
		"\ufeff% ours\r\n[ 'rabbitmq_shovel', % why\r\n  rabbitmq-management,\r\n]\r\n": both,
		"[].":                       "",
		"":                          "",
		"rabbitmq_management":       "refused",
		"[rabbitmq_management":      "refused",
		"[{rabbit, []}].":           "refused",
		"\xff\xfe[\x00]\x00.\x00":   "refused",
		"[rabbitmq_management].[].": "refused",
	} {
		names, ok := parse(text)
		got := strings.Join(names, " ")
		if !ok {
			got = "refused"
		}
		if got != want {
			t.Errorf("parse(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestTheFileRemembers(t *testing.T) {
	path := File("", t.TempDir())
	if got, err := Read(path); err != nil || !slices.Equal(got, Defaults()) {
		t.Fatalf("without a file: %v, %v", got, err)
	}
	for _, names := range [][]string{{Management, MQTT, Prometheus}, {MQTT}, nil} {
		if err := Write(path, names); err != nil {
			t.Fatal(err)
		}
		if text, _ := os.ReadFile(path); string(text) != "["+strings.Join(names, ",")+"].\n" {
			t.Errorf("wrote %q for %v", text, names)
		}
	}
	if err := Write(filepath.Join(path, "below"), nil); err == nil || !strings.Contains(err.Error(), FileVariable) {
		t.Errorf("writing where no file can be: %v", err)
	}
}

func TestDependencies(t *testing.T) {
	enabled, err := Enable([]string{"rabbitmq_shovel"}, "rabbitmq-web-mqtt", Management)
	if want := []string{Management, managementAgent, MQTT, webDispatch, WebMQTT}; err != nil || !slices.Equal(WithDependencies(enabled), want) {
		t.Fatalf("enabled %v, %v; want %v", WithDependencies(enabled), err, want)
	}
	if left, err := Disable(enabled, MQTT, "rabbitmq_shovel"); err != nil || !slices.Equal(left, []string{Management}) {
		t.Errorf("left %v, %v", left, err)
	}
	if _, err := Enable(nil, "manageent"); err == nil || !strings.Contains(err.Error(), "did you mean "+Management) {
		t.Errorf("a misspelt name: %v", err)
	}
	if _, err := Disable(nil, "rabbitmq_stomp"); err == nil {
		t.Error("disabled a plugin that is neither known nor listed")
	}
}
