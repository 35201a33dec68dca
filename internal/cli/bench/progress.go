package bench

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/warren/warren/internal/cli/render"
	"github.com/warren/warren/internal/load"
)

const (
	progressSteps    = 1000
	figureColumns    = 45 // of the line, after its title
	progressInterval = 250 * time.Millisecond
)

// progress is the line that a terminal shows during a run.
type progress struct {
	bar   *progressbar.ProgressBar
	title string
	shape load.Shape
	last  load.Progress
}

func newProgress(w io.Writer, title string, shape load.Shape) *progress {
	file, ok := w.(*os.File)
	title = render.Line(title)
	if ok {
		// A line that wraps cannot be drawn over.
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
			title = fmt.Sprintf("%.*s", max(0, columns-figureColumns), title)
		}
	}
	return &progress{title: title, shape: shape.Complete(), bar: progressbar.NewOptions(progressSteps,
		progressbar.OptionSetVisibility(ok && term.IsTerminal(int(file.Fd()))),
		progressbar.OptionSetWriter(w),
		progressbar.OptionSetDescription(title),
		progressbar.OptionSetWidth(10),
		progressbar.OptionSetPredictTime(false),
		progressbar.OptionSetElapsedTime(false),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionClearOnFinish(),
	)}
}

func (p *progress) show(now load.Progress) {
	elapsed := now.Elapsed - p.last.Elapsed
	if elapsed < progressInterval {
		return
	}
	counted, verb := now.Delivered-p.last.Delivered, " delivered/s"
	if p.shape.Backlog && now.Phase < load.Draining {
		counted, verb = now.Published-p.last.Published, " published/s"
	}
	p.last = now
	p.bar.Describe(p.title + ": " + grouped(float64(counted)/elapsed.Seconds()) + verb)
	_ = p.bar.Set(min(int(p.share(now)*progressSteps), progressSteps-1)) // a full bar would vanish
}

// share returns how much of the run is behind it. A backlog's drain is its second half.
func (p *progress) share(now load.Progress) float64 {
	share := float64(now.Published) / float64(max(1, p.shape.Messages))
	if p.shape.Messages == 0 {
		share = min(1, float64(now.Elapsed)/float64(p.shape.WarmUp+p.shape.Duration))
	}
	if p.shape.Backlog {
		return (share + min(1, float64(now.Delivered)/float64(max(1, now.Published)))) / 2
	}
	return share
}

func (p *progress) clear() { _ = p.bar.Finish() }
