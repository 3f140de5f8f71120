package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/config"
)

func TestOnlyInvalidZeroValuesGetTheirDefault(t *testing.T) {
	cfg, err := config.Complete(config.Config{Worker: config.Worker{CacheSize: 7}})
	require.NoError(t, err)
	assert.Equal(t, 7, cfg.Worker.CacheSize)
	assert.Equal(t, config.Default().Worker.StatusRate, cfg.Worker.StatusRate)
	assert.Equal(t, config.Default().Log, cfg.Log)
	assert.Zero(t, cfg.Worker.StopTimeout, "zero is a valid choice")
	assert.Zero(t, cfg.Providers.RateLimitWait, "zero is a valid choice")
}

func TestARequiredKeyGetsNoDefault(t *testing.T) {
	_, err := config.Complete(config.Config{}, "temporal.task-queue")
	assert.EqualError(t, err, "configuration: temporal.task-queue is empty")
}
