package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/node"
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
	cfg, warnings, err := config.Load(configFile, p.Getenv)
	if err != nil {
		return err
	}
	logger := newLogger(p.Stderr, &cfg)
	for _, warning := range warnings {
		logger.Warn(warning)
	}
	if data, err = dataDirectory(data, p.Getenv); err != nil {
		return err
	}
	disk, err := vfs.Dir(data)
	if err != nil {
		return fmt.Errorf("cannot use the data directory: %w; choose another with --data", err)
	}
	n, err := node.Start(node.Options{Config: cfg, Disk: disk, Logger: logger, OwnsProcess: true})
	if err != nil {
		return err
	}
	logger.Info("Warren is ready", "version", version.Warren(), "amqp", fmt.Sprint(n.Addrs), "data", disk.Path(""))
	select {
	case <-ctx.Done():
		logger.Info("stopping")
	case <-n.Broker.Engine.Failed():
	}
	if err := n.Close(); err != nil {
		return fmt.Errorf("storage has failed: %w; nothing confirmed is lost, so repair the disk and start again", err)
	}
	return nil
}

func newLogger(w io.Writer, cfg *config.Config) *slog.Logger {
	options := &slog.HandlerOptions{Level: cfg.LogLevel}
	if cfg.LogJSON {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
