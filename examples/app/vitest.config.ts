import { inferenceBudget } from 'inference-budget/vitest/plugin'
import { defineConfig } from 'vitest/config'

export default defineConfig({
  plugins: [inferenceBudget()],
  // Offline unless the variable says `live` or `record`.
  test: { env: { INFERENCE_BUDGET_SOURCE: process.env.INFERENCE_BUDGET_SOURCE ?? 'replay' } },
})
