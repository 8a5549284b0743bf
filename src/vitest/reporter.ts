import type { Reporter, TestModule, TestRunEndReason, Vitest } from 'vitest/node'
import { listUnjudged } from '../report/failed-tests.ts'
import { checkReporterOptions, publish, type ReporterOptions, relativeTo, renderBlocks } from '../report/reporting.ts'
import { type FinishedRun, reviewUnused } from '../report/unused.ts'
import type { Entry } from '../result/entry.ts'
import type { Meta } from './meta.ts'

async function findGap(vitest: Vitest, modules: readonly TestModule[]): Promise<FinishedRun['gap']> {
  const { shard, mergeReports, testNamePattern, changed, related, project } = vitest.config
  if (shard || mergeReports) return 'was sharded'
  // The file filters of the command line have no public accessor.
  const filters = [Reflect.get(vitest, 'filenamePattern'), related, project, Reflect.get(vitest.config, 'cliExclude')]
  if (testNamePattern || changed || filters.some((filter) => filter?.length > 0)) return 'was filtered'
  const tests = modules.flatMap((module) => [...module.children.allTests()])
  const suites = modules.flatMap((module) => [module, ...module.children.allSuites()])
  if (tests.some((test) => test.result().state !== 'passed') || suites.some((suite) => suite.state() === 'skipped'))
    return 'skipped tests'
  // Watch mode reruns only the files that a change affects.
  return (await vitest.globTestSpecifications()).length > modules.length ? 'was filtered' : undefined
}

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

  #print(text: string): void {
    // These may be writing a document to stdout, which must stay parsable.
    const stdoutIsTaken = this.#usesBuiltIn('json', 'junit', 'tap', 'tap-flat')
    if (text) this.#vitest?.logger[stdoutIsTaken ? 'error' : 'log'](text)
  }

  onTestModuleEnd(module: TestModule): void {
    this.#print(renderBlocks(this.#entriesOf(module), process.stdout))
  }

  async onTestRunEnd(
    modules: readonly TestModule[],
    errors: readonly unknown[],
    reason: TestRunEndReason,
  ): Promise<void> {
    // A shard does not write the job summary. The run that merges the blob reports does.
    const options = this.#usesBuiltIn('blob') ? { stepSummary: false, ...this.#options } : this.#options
    const entries = modules.flatMap((module) => [...this.#entriesOf(module), ...this.#unjudgedOf(module)])
    publish(options, this.#vitest?.config.root ?? '', entries)

    const vitest = this.#vitest
    if (!vitest) return
    const used: FinishedRun['used'] = new Map()
    for (const module of modules) {
      // One file can run in several projects.
      const items = (module.meta() as Meta).inferenceBudgetUsed
      if (items) used.set(module.moduleId, [...(used.get(module.moduleId) ?? []), ...items])
    }
    const failure = reason === 'failed' || errors.length > 0 ? 'failed' : undefined
    const gap = reason === 'interrupted' ? 'was interrupted' : (failure ?? (await findGap(vitest, modules)))
    const updates = vitest.config.snapshotOptions.updateSnapshot === 'all'
    this.#print((await reviewUnused({ root: vitest.config.root, used, gap, updates })).join('\n'))
  }
}
