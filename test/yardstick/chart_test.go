package main

import (
	"bytes"
	"os"
	"regexp"
	"strings"
	"testing"
)

const performancePage = "../../docs/performance.md"

func TestChartIsFresh(t *testing.T) {
	page := string(must(os.ReadFile(performancePage)))
	peer, bars, err := readTable(page)
	if err != nil {
		t.Fatal(err)
	}
	saved := bytes.ReplaceAll(must(os.ReadFile(chartPath(performancePage))), []byte("\r\n"), []byte("\n"))
	if !bytes.Equal(saved, drawChart(peer, bars)) {
		t.Error("the chart is stale; run: go run ./test/yardstick -chart docs/performance.md")
	}
	if !strings.Contains(page, "](performance.svg)") {
		t.Error("the page does not show the chart")
	}
}

func TestChartNeedsEveryRow(t *testing.T) {
	page, row := string(must(os.ReadFile(performancePage))), regexp.MustCompile("(?m)^\\| `rpc` .*\n")
	for replacement, want := range map[string]string{
		"":                        "a row for each goal of rpc",
		"$0$0":                    "no goal for it",
		"| rpc |x|x|x|x|x|x|x|\n": "not a number",
	} {
		if _, _, err := readTable(row.ReplaceAllString(page, replacement)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", replacement, err)
		}
	}
}

func TestChartScaleIsLogarithmic(t *testing.T) {
	svg := string(drawChart("<peer>", []bar{{"a", "100", 100, 10}, {"b", "10", 10, 100}}))
	for _, want := range []string{
		`class="met" x="170.0" y="76" width="500.0"`, `class="goal" x="419.0" y="74"`,
		`class="short" x="170.0" y="98" width="250.0"`, `class="goal" x="669.0" y="96"`, "&lt;peer&gt;",
	} {
		if !strings.Contains(svg, want) {
			t.Errorf("no %s in %s", want, svg)
		}
	}
}
