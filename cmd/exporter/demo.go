package main

import (
	"context"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"keda-backlog-exporter/internal/replay"
	"keda-backlog-exporter/internal/server"
)

// demoStretch is the end of the recording, in which every staged fault holds.
const demoStretch = time.Minute

func addDemo(app *kingpin.Application, g *globals) command {
	clause := app.Command("demo", "Serve a replay of incidents recorded on a real KEDA. It needs no cluster.")
	web := addWebFlags(clause, "127.0.0.1:9877", "team")

	return command{clause, func(ctx context.Context) error {
		exposition, err := web.exposition()
		if err != nil {
			return err
		}
		recording, err := replay.Load(replay.Fleet)
		if err != nil {
			return err
		}
		logger := g.logger()
		logger.Info("This is a replay of a recording, not a live cluster", "status_page", "http://"+(*web.Listen.WebListenAddresses)[0]+"/")
		s := server.New(exposition)
		return s.Serve(ctx, web.Options, logger, func(ctx context.Context) error {
			recording.Loop(ctx, demoStretch, s.Publish)
			return nil
		})
	}}
}
