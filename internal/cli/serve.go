package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"github.com/warren/warren/internal/cli/datadir"
	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/node"
	"github.com/warren/warren/internal/plugins"
	"github.com/warren/warren/internal/version"
	"github.com/warren/warren/internal/vfs"
)

func serveCommand(p Process) *cobra.Command {
	var data, configFile string
	c := &cobra.Command{
		Use:     "serve",
		Short:   "Run the broker",
		Example: "  warren serve --data /var/lib/warren --config /etc/rabbitmq/rabbitmq.conf",
		Args:    cobra.NoArgs,
		RunE:    func(c *cobra.Command, _ []string) error { return serve(c.Context(), p, data, configFile) },
	}
	addDataFlag(c, &data)
	c.Flags().StringVar(&configFile, "config", "", "settings `file` in rabbitmq.conf syntax (default $RABBITMQ_CONFIG_FILE)")
	return c
}

func serve(ctx context.Context, p Process, data, configFile string) error {
	// This comes first, since a SIGHUP that nothing waits for ends the process.
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)

	cfg, warnings, err := config.Load(configFile, p.Getenv)
	if err != nil {
		return err
	}
	log, err := node.OpenLog(cfg.Log, p.Stderr)
	if err != nil {
		return err
	}
	defer log.Close()
	for _, warning := range warnings {
		log.Logger.Warn(warning)
	}
	if data, err = datadir.Choose(data, p.Getenv); err != nil {
		return err
	}
	disk, err := vfs.Dir(data)
	if err != nil {
		return fmt.Errorf("cannot use the data directory: %w; choose another with --data", err)
	}
	n, err := node.Start(node.Options{
		Config: cfg, Disk: disk, Logger: log.Logger, Log: log, OwnsProcess: true,
		DataDir: disk.Path(""), PluginsFile: plugins.File(cfg.PluginsFile, disk.Path("")),
	})
	if err != nil {
		return err
	}
	if cfg.PIDFile != "" {
		if err := os.WriteFile(cfg.PIDFile, fmt.Append(nil, os.Getpid()), 0o644); err != nil {
			return errors.Join(fmt.Errorf("%w; create its directory, or change RABBITMQ_PID_FILE", err), n.Close())
		}
		defer func() { _ = os.Remove(cfg.PIDFile) }()
	}
	log.Logger.Info("Warren is ready", "version", version.Warren(), "amqp", fmt.Sprint(n.Addrs), "data", disk.Path(""))
	notifySystemd(log, daemon.SdNotifyReady)
	awaitStop(ctx, n, log, hangUps)
	log.Logger.Info("stopping")
	notifySystemd(log, daemon.SdNotifyStopping)
	if err := n.Close(); err != nil {
		return fmt.Errorf("storage has failed: %w; nothing confirmed is lost, so repair the disk and start again", err)
	}
	return nil
}

func awaitStop(ctx context.Context, n *node.Node, log *node.Log, hangUps <-chan os.Signal) {
	for {
		select {
		case <-hangUps:
			if err := errors.Join(log.Reopen(), n.ReloadCertificates()); err != nil {
				log.Logger.Error("cannot reload a file, so the old one stays in use", "cause", err)
			}
			continue
		case <-ctx.Done():
		case <-n.StopAsked():
		case <-n.Failed():
		}
		return
	}
}

// notifySystemd does nothing unless systemd has started the process.
func notifySystemd(log *node.Log, state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		log.Logger.Warn("cannot notify systemd", "cause", err)
	}
}
