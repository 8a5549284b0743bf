import type {} from 'vitest'
import type { Plugin } from 'vitest/config'
import type { InferenceBudgetMatchers } from '../matchers/index.ts'
import type { ReporterOptions } from '../report/reporting.ts'
import { distFile } from '../support/dist-file.ts'
import { env, isCi } from '../support/env.ts'
import InferenceBudgetReporter from './reporter.ts'

declare module 'vitest' {
  interface Matchers extends InferenceBudgetMatchers {}
}

export type { ReporterOptions }

/** Brings the matchers, the reporter and the fetch tap, and keeps your own set-up files and reporters. */
export function inferenceBudget(options: ReporterOptions = {}): Plugin {
  const reporter = new InferenceBudgetReporter(options)
  const [tap, setup] = ['vitest-tap.mjs', 'vitest.mjs'].map((name) => distFile(name).replaceAll('\\', '/')) as [
    string,
    string,
  ]
  return {
    name: 'inference-budget',
    // Under jsdom, Vite serves only the files that it is allowed to, and a linked package lies outside the project.
    configResolved: ({ server }) => void server.fs.allow.push(distFile('')),
    // The configuration is final by now, so a reporter given on the command line does not displace ours.
    configureVitest({ vitest, project }) {
      const { config } = project
      config.setupFiles = [tap, ...config.setupFiles.filter((file) => file !== tap && file !== setup), setup]
      config.env = {
        INFERENCE_BUDGET_PROGRESS:
          env('INFERENCE_BUDGET_PROGRESS') ?? (process.stderr.isTTY && !isCi() ? 'bar' : 'lines'),
        ...config.env,
      }
      const isOurs = (known: object) =>
        'isInferenceBudgetReporter' in known ||
        (Array.isArray(known) && String(known[0]).endsWith('inference-budget/vitest/reporter'))
      if (!vitest.config.reporters.some(isOurs)) vitest.config.reporters.push(reporter)
    },
  }
}
