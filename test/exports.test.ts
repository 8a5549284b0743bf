// A name that is exported is kept for good. Add to these lists with care, and take nothing out.
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import ts from 'typescript'
import { expect, test } from 'vitest'
import { AbortError, benchmark, InferenceBudgetError } from '../src/index.ts'
import { matchers } from '../src/matchers/standalone.ts'
import { read, readJson, root } from './support/files.ts'
import { script } from './support/process.ts'
import { ASK, closedPort } from './support/servers.ts'

/** Values and types alike, by entry point. */
function exportedNames(condition) {
  const entries = Object.entries(readJson(join(root, 'package.json')).exports).flatMap(([entry, target]) => {
    const { types } = target[condition] ?? (condition === 'import' ? target : {})
    return types ? [[entry, join(root, types)]] : []
  })
  const program = ts.createProgram(
    entries.map(([, file]) => file),
    { noResolve: true, noLib: true, types: [] },
  )
  const checker = program.getTypeChecker()
  const namesIn = (file) => checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)))
  return Object.fromEntries(
    entries.map(([entry, file]) => [
      entry,
      namesIn(file)
        .map(({ name }) => name)
        .sort(),
    ]),
  )
}

test('the exported names and the matchers are those that were released', async () => {
  const names = { ...exportedNames('import'), matchers: Object.keys(matchers).sort() }
  const lines = Object.entries(names).flatMap(([entry, list]) => [entry, ...list.map((name) => `  ${name}`)])
  await expect(`${lines.join('\n')}\n`).toMatchFileSnapshot('__snapshots__/exports.txt')
})

test('CommonJS has the same names', () => {
  const [esm, cjs] = ['import', 'require'].map(exportedNames)
  expect(cjs['.']).toEqual(esm['.'])
})

test('a fault and an abort are told apart by their classes', async () => {
  await expect(benchmark({ ...ASK, runs: 0 })).rejects.toBeInstanceOf(InferenceBudgetError)
  const aborted = await benchmark({ ...ASK, url: await closedPort(), signal: AbortSignal.abort() }).catch(
    (error) => error,
  )
  expect([aborted instanceof AbortError, aborted instanceof InferenceBudgetError]).toEqual([true, false])
})

test('a fault of the CommonJS copy is an instance of the class that ESM exports', async () => {
  const { stdout } = await script(`const { createRequire } = await import('node:module')
    const error = await createRequire(process.cwd() + '/')('inference-budget').benchmark({}).catch((error) => error)
    console.log(error instanceof lib.InferenceBudgetError)`).done
  expect(stdout).toBe('true\n')
})

test.each(['.d.mts', '.d.cts'])('the %s files keep the doc comments that editors show', (extension) => {
  const names = readdirSync(join(root, 'dist')).filter((name) => name.endsWith(extension))
  const declarations = names.map((name) => read(join(root, 'dist', name))).join('\n')
  expect(declarations).toMatch(/@example\n(?:\s*\*.*\n)+declare function observe\b/)
})
