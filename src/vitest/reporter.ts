import type { Reporter, TestModule, Vitest } from 'vitest/node'
import { listUnjudged } from '../report/failed-tests.ts'
import { checkReporterOptions, publish, type ReporterOptions, relativeTo, renderBlocks } from '../report/reporting.ts'
import type { Entry } from '../result/entry.ts'
import type { Meta } from './meta.ts'

/** Prints each test's measurements and writes the report files. Use it together with your other reporters. */
export default class InferenceBudgetReporter implements Reporter {
  readonly isInferenceBudgetReporter = true
  #options: ReporterOptions
  #vitest: Vitest | undefined

  constructor(options: ReporterOptions = {}) {
    this.#options = checkReporterOptions(options)
  }

  onInit(vitest: Vitest): void {
    this.#vitest = vitest
  }

  #entriesOf(module: TestModule): Entry[] {
    const metas: Meta[] = [module.meta(), ...[...module.children.allTests()].map((test) => test.meta())]
    // Replace the worker's path, which in a merged run comes from another machine.
    const entries = metas
      .flatMap((meta) => meta.inferenceBudget ?? [])
      .map((entry) => ({ ...entry, file: module.moduleId }))
    return relativeTo(this.#vitest?.config.root ?? '', entries)
  }

  #unjudgedOf(module: TestModule): Entry[] {
    const describe = (errors: readonly { name?: string; message: string }[] = []) =>
      errors.map(({ name, message }) => `${name}: ${message}`).join('\n')
    const ofHooks = [module, ...module.children.allSuites()].flatMap((suite) => suite.errors())
    const failures = [
      ...(ofHooks.length > 0 ? [{ test: null, error: describe(ofHooks) }] : []),
      ...[...module.children.allTests('failed')].map((test) => ({
        test: test.fullName,
        error: describe(test.result().errors),
      })),
    ]
    return relativeTo(this.#vitest?.config.root ?? '', listUnjudged(module.moduleId, this.#entriesOf(module), failures))
  }

  #usesBuiltIn(...names: string[]): boolean {
    return this.#vitest?.config.reporters.some((one) => Array.isArray(one) && names.includes(one[0])) ?? false
  }

  onTestModuleEnd(module: TestModule): void {
    const blocks = renderBlocks(this.#entriesOf(module), process.stdout)
    // These may be writing a document to stdout, which must stay parsable.
    const stdoutIsTaken = this.#usesBuiltIn('json', 'junit', 'tap', 'tap-flat')
    if (blocks) this.#vitest?.logger[stdoutIsTaken ? 'error' : 'log'](blocks)
  }

  onTestRunEnd(modules: readonly TestModule[]): void {
    // A shard does not write the job summary. The run that merges the blob reports does.
    const options = this.#usesBuiltIn('blob') ? { stepSummary: false, ...this.#options } : this.#options
    const entries = modules.flatMap((module) => [...this.#entriesOf(module), ...this.#unjudgedOf(module)])
    publish(options, this.#vitest?.config.root ?? '', entries)
  }
}
