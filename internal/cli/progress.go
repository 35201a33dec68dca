package cli

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// unknownTotal makes a progress bar count without an end in sight.
const unknownTotal = -1

// newProgress returns a bar that counts bytes, and shows only on a terminal.
func newProgress(w io.Writer, doing string, totalBytes int64) *progressbar.ProgressBar {
	file, ok := w.(*os.File)
	return progressbar.NewOptions64(totalBytes,
		progressbar.OptionSetVisibility(ok && term.IsTerminal(int(file.Fd()))),
		progressbar.OptionSetWriter(w),
		progressbar.OptionSetDescription(doing),
		progressbar.OptionShowBytes(true),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionClearOnFinish(),
	)
}
