package main

import (
	"os"
	"testing"
	"time"

	"github.com/warren/warren/internal/load"
	"github.com/warren/warren/warrentest"
)

func TestEveryWorkloadHasAFigureForEachGoal(t *testing.T) {
	b := broker{Broker: must(load.ParseURL(warrentest.Start(t).URL())), ctx: t.Context(), pid: os.Getpid()}
	for _, w := range workloads(7) {
		if figures := w.run(b, 5*time.Millisecond); len(figures) != len(w.goals) || figures[0].unit == "" {
			t.Errorf("%s gave %v for the goals %v", w.name, figures, w.goals)
		}
	}
}
