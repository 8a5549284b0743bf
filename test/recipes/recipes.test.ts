// Installs examples/recipes outside the checkout, with the packed package. Each recipe must pass on its committed call
// snapshot, and fail after a harmful edit to its app.
import { execFileSync } from 'node:child_process'
import { cpSync, mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { basename, delimiter, dirname, join } from 'node:path'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { read, readJson, root, write } from '../support/files.ts'
import { nodeFolder, pack } from '../support/packing.ts'
import { run } from '../support/process.ts'
import { oneLine } from '../support/results.ts'

/** `cause` is what the failure must say. */
const HARMS = {
  next: {
    file: 'next/app/api/chat/route.ts',
    edit: ['content: POLICY', "content: 'It is ' + new Date().toISOString() + POLICY"],
    cause: /the prompt cache is lost .* the system prompt contains the current time/,
  },
  langgraph: {
    file: 'langgraph/graph.ts',
    edit: ["addEdge(START, 'detect')", "addEdge('classify', 'detect')"],
    cause: /detect now waits for classify, so 2 calls in a row become 3/,
  },
  'openai-agents': {
    file: 'openai-agents/agents.ts',
    edit: ["effort: 'low'", "effort: 'high'"],
    cause: /gpt-5-mini.* reasoning\.effort low → high/,
  },
  mastra: {
    file: 'mastra/agent.ts',
    edit: ['({ status: findOrder(id).status })', 'findOrder(id)'],
    cause: /gpt-4\.1-mini messages ≈ \d\d → \d{3} tokens .* on 1 of 3 inputs/,
  },
}

const SENDS_TWICE = {
  file: 'next/app/page.tsx',
  edit: ['(await post(form)).text()', "(await post(form)).ok ? (await post(form)).text() : 'Sorry.'"],
  cause: /1 → 2/,
}

const cwd = realpathSync(mkdtempSync(join(tmpdir(), 'budget-recipes-')))
afterAll(() => rmSync(cwd, { recursive: true }))

const env = {
  PATH: [nodeFolder(24), process.env.PATH].join(delimiter),
  CHROMIUM: process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
  // A missing call snapshot then fails, instead of being written.
  CI: '1',
}
const npm = (...args) => run('npm', args, { cwd, env })

async function expectSuccess(running) {
  const { code, output } = await running
  expect(code, output).toBe(0)
  return output
}

function harm({ file, edit: [from, to] }) {
  const [path, original] = [join(cwd, file), read(join(cwd, file))]
  expect(original).toContain(from)
  write(path, original.replace(from, to))
  onTestFinished(() => void write(path, original))
}

/** Runs the Vitest recipes. `recipes` has each one's status and failure, by its folder. */
async function runVitest() {
  const { output } = await npm('test', '--', '--reporter=default', '--reporter=json', '--outputFile=outcome.json')
  const recipes = readJson(join(cwd, 'outcome.json')).testResults.map(({ name, status, assertionResults }) => [
    basename(dirname(name)),
    { status, failure: oneLine(assertionResults.flatMap(({ failureMessages }) => failureMessages).join('\n')) },
  ])
  return { output, recipes: Object.fromEntries(recipes) }
}

const forEachRecipe = (expected) =>
  Object.fromEntries(Object.entries(HARMS).map(([name, harmful]) => [name, expected(harmful)]))

beforeAll(async () => {
  const filter = (path) => !/^(node_modules|\.next)$/.test(basename(path))
  cpSync(join(root, 'examples/recipes'), cwd, { recursive: true, filter })
  await expectSuccess(npm('install', '--no-save', '--prefer-offline', '--no-audit', '--no-fund', pack(cwd)))
})

test("the recipes type-check against the package's declarations", () => expectSuccess(npm('run', 'typecheck')))

test('each Vitest recipe passes', async () => {
  const { output, recipes } = await runVitest()
  expect(recipes, output).toEqual(forEachRecipe(() => ({ status: 'passed', failure: '' })))
  // The committed snapshots are exact, so there is no lighter change to report either.
  expect(output).not.toContain('other changes')
})

test('each Vitest recipe fails on a harmful change, and names its cause', async () => {
  Object.values(HARMS).forEach(harm)
  const { output, recipes } = await runVitest()
  expect(recipes, output).toEqual(
    forEachRecipe(({ cause }) => ({ status: 'failed', failure: expect.stringMatching(cause) })),
  )
})

test('the Playwright recipe passes', async () => {
  expect(await expectSuccess(npm('run', 'test:e2e'))).toContain('1 passed')
})

test('the Playwright recipe fails when the page sends its question twice', async () => {
  harm(SENDS_TWICE)
  const { code, output } = await npm('run', 'test:e2e')
  expect(code, output).toBe(1)
  expect(oneLine(output)).toMatch(SENDS_TWICE.cause)
})
