import { inferenceBudget } from 'inference-budget/vitest/plugin'
import { defineConfig } from 'vitest/config'

export default defineConfig({ plugins: [inferenceBudget()] })
