package admin

import (
	"fmt"
	"time"
)

// diskHorizon is how far ahead a full disk is a finding.
const diskHorizon = 4 * time.Hour

// growth is the queue whose backlog has grown by the most bytes.
type growth struct {
	about Finding
	bytes int64
}

func (g *growth) consider(p *patient, from tick) {
	if n := int64(p.Ready.Messages); n > 0 {
		if bytes := p.since(from, ready) * (p.Ready.Bytes / n); bytes > g.bytes {
			*g = growth{p.about, bytes}
		}
	}
}

func (e *examination) checkAlarms() {
	for _, alarm := range e.clusterAlarms() {
		remedy := "Free space on the disk, consume or purge the longest queues, or lower disk_free_limit."
		if alarm.Resource == "memory" {
			remedy = "Close idle connections, or raise vm_memory_high_watermark."
		}
		f, where := Finding{}, ""
		if e.InCluster() {
			f.Node, where = alarm.Node, " on node '"+alarm.Node+"'"
		}
		e.report(AlarmInForce, f, fmt.Sprintf("The %s alarm is in force%s, so every publisher is blocked.", alarm.Resource, where), remedy)
	}
}

// checkDisk takes the slower of two successive falls, so that one large file is no trend.
func (e *examination) checkDisk() {
	status, past := e.engine.Status(), e.history[subject{kind: ofUsage}]
	start, middle := e.ago(e.patience), e.ago(e.patience/2)
	free, err := e.engine.DiskFree()
	if err != nil || start < 0 || start == middle || status.DiskAlarm || !e.actor.Has(Monitoring) {
		return
	}
	before, between := past.at(start).value(diskFree), past.at(middle).value(diskFree)
	perSecond := min(float64(before-between)/(e.since(start)-e.since(middle)).Seconds(), float64(between-free)/e.since(middle).Seconds())
	seconds := float64(max(free-status.DiskFreeBytes, 0)) / perSecond
	if perSecond <= 0 || seconds > diskHorizon.Seconds() {
		return
	}
	f, culprit, remedy := Finding{}, "", "Find what is writing to that disk, or give the broker a larger one."
	if g := e.growing; g.bytes > (before-free)/10 {
		f, culprit = g.about, fmt.Sprintf(", with queue '%s' growing the most", g.about.Queue)
		remedy = "Consume or purge that queue, give it a max-length-bytes, or add disk space."
	}
	e.report(DiskFilling, f, fmt.Sprintf("The disk has %d MB free and loses %.1f MB a minute%s, so publishers will be blocked in %s.",
		free>>20, perSecond*60/(1<<20), culprit, roughly(time.Duration(seconds)*time.Second)), remedy)
}
