import { inferenceBudget } from 'inference-budget/vitest/plugin'
import { defineConfig } from 'vitest/config'

export default defineConfig({
  plugins: [inferenceBudget()],
  test: {
    include: ['**/*.test.ts'],
    env: {
      // The SDKs refuse to start without a key. With `fake`, it is never sent.
      AI_GATEWAY_API_KEY: 'unused',
      OPENAI_API_KEY: 'unused',
      // `fake` answers model calls only, so turn off each framework's other traffic.
      LANGSMITH_TRACING: 'false',
      MASTRA_OFFLINE: '1',
      MASTRA_TELEMETRY_DISABLED: '1',
      OPENAI_AGENTS_DISABLE_TRACING: '1',
    },
  },
})
