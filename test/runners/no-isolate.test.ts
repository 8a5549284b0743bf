import { cpSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { readJson, root } from '../support/files.ts'
import { project, RUNNERS, testFile, vitest } from '../support/process.ts'
import { mockOllama } from '../support/servers.ts'

const [VITEST] = RUNNERS

test('under --no-isolate, every file gets the long timeout and its own report entries', async () => {
  const { url } = await mockOllama()
  const body = `test('t', async ({ task }) => { expect(task.timeout).toBe(900_000); await bench('t', { runs: 2 }) })`
  const source = testFile(VITEST.load, body, url)
  const folder = project({ ...VITEST.config({ json: 'report.json' }), 'a.test.mjs': source, 'b.test.mjs': source })
  // Vitest treats an installed package differently from a linked one.
  const installed = join(folder, 'node_modules/inference-budget')
  rmSync(installed)
  for (const part of ['package.json', 'dist']) cpSync(join(root, part), join(installed, part), { recursive: true })
  const { code, output } = await vitest(folder, ['--no-isolate', '--maxWorkers=1'])
  expect(code, output).toBe(0)
  expect(readJson(join(folder, 'report.json')).entries.map(({ file }) => file)).toEqual(['a.test.mjs', 'b.test.mjs'])
})
