// Test files for an installed project, in Vitest's and Jest's dialects: the example app with faults, and every client.
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import ts from 'typescript'
import { read, root, write } from '../support/files.ts'

const PARALLEL =
  /await Promise\.all\(\[\s*findArticles\(question\),\s*isAbusive\(question\),\s*lookUpOrders\(question\),?\s*\]\)/
const ANSWER = '  const answer ='
const ASK = "{ model: CHAT_MODEL, max_tokens: 64, messages: [{ role: 'user', content: question }] }"

/** Each is an edit to one of the app's files, and what the failure must say. */
export const FAULTS = {
  sleep: {
    edit: ['bot.ts', ANSWER, `await new Promise((resolve) => setTimeout(resolve, 1500))\n${ANSWER}`],
    says: /median app time is [\d.]+ s.*it went to the app's own time before answer/,
  },
  serial: {
    edit: [
      'bot.ts',
      PARALLEL,
      '[await findArticles(question), await isAbusive(question), await lookUpOrders(question)]',
    ],
    says: /max calls in a row is 4.*the chain is search → guard → orders → answer/,
  },
  second: {
    edit: ['bot.ts', ANSWER, `await client.chat.completions.create(${ASK})\n${ANSWER}`],
    says: /mean cost per run is .*it went to .*smollm2:135m \$/,
  },
  tripled: {
    edit: ['bot.ts', "...orders].join('\\n')", "...orders].join('\\n').repeat(3)"],
    says: /max prompt tokens per run is \d+, and must be at most 330\. In run \d, it went to answer/,
  },
  axios: {
    edit: [
      'bot.ts',
      ANSWER,
      `await (await import('axios')).default.post(client.baseURL + '/chat/completions', ${ASK}, { proxy: false })\n${ANSWER}`,
    ],
    says: /max calls per run is 5.*the calls are search, guard, orders, smollm2:135m, answer/,
  },
  embeddings: {
    edit: ['bot.ts', ANSWER, `await findArticles(articles.join())\n${ANSWER}`],
    says: /max calls per run is 5.*the calls are search, guard, orders, search, answer/,
  },
  listening: {
    edit: ['bot.test.ts', "scope: 'process',", ''],
    says: /by a server that was already listening; pass scope: 'process'/,
  },
}

const STREAM = / {2}const events = new ReadableStream[\s\S]*/
const SYSTEM = '[RULES, ...articles'

/** Each is an edit, and what the snapshot and the race must say of it. `true` is a race that must pass. */
export const PULL_REQUESTS = {
  doubled: {
    edit: ['bot.ts', SYSTEM, '[RULES, RULES, RULES, ...articles'],
    calls: /answer system prompt ≈ \d+ → \d+ tokens \(\+/,
  },
  chunks: { edit: ['articles.ts', 'most = 2', 'most = 6'], calls: /answer system prompt ≈ \d+ → \d+ tokens \(\+/ },
  second: {
    ...FAULTS.second,
    calls: /smollm2:135m is a new call, with/,
    race: /cause .*smollm2:135m is a new call of/,
  },
  serial: { ...FAULTS.serial, calls: /orders now waits for guard/, race: /cause .*orders now waits for guard/ },
  unstreamed: {
    edit: ['bot.ts', / {4}stream: true,[\s\S]*/, '})\n return Response.json(answer.choices[0].message) }'],
    calls: /the run the first byte now waits until the answer has ended/,
    race: /cause .*answer is no longer streamed/,
  },
  buffered: {
    edit: [
      'bot.ts',
      STREAM,
      "let all = ''\n for await (const { choices } of answer) all += choices[0]?.delta.content ?? ''\n return new Response(all) }",
    ],
    calls: /the run the first byte now waits until the answer has ended/,
    race: /cause .*the app holds the stream back/,
  },
  timestamp: {
    edit: ['bot.ts', SYSTEM, '[new Date().toISOString(), RULES, ...articles'],
    calls: /answer the prompt cache is lost \(.*?\): the system prompt contains the current time/,
  },
  slow: {
    edit: ['bot.ts', ANSWER, `await new Promise((resolve) => setTimeout(resolve, 500))\n${ANSWER}`],
    race: /cause .*the app's own time before answer took/,
  },
  comment: { edit: ['bot.ts', 'Ordinary app code', 'Plain app code'], race: true },
}

const CLIENTS_TEST = `import { request } from 'node:http'
  import Anthropic from '@anthropic-ai/sdk'
  import { createOpenAICompatible } from '@ai-sdk/openai-compatible'
  import { ChatOpenAI } from '@langchain/openai'
  import { streamText } from 'ai'
  import axios from 'axios'
  import { observe } from 'inference-budget'
  import { Ollama } from 'ollama'
  import OpenAI from 'openai'
  import * as undici from 'undici'
  import { expect, test } from 'vitest'
  import got from 'got'
  const baseURL = process.env.OPENAI_BASE_URL
  const [host, route] = [baseURL.slice(0, -3), baseURL + '/chat/completions']
  const ask = { model: 'm', messages: [{ role: 'user', content: 'Hi' }], max_tokens: 8, stream: true, stream_options: { include_usage: true } }
  const [ollama, openai, anthropic] = [new Ollama({ host }), new OpenAI({ apiKey: 'k' }), new Anthropic({ baseURL: host, apiKey: 'k' })]
  const apps = {
    ai: () => streamText({ model: createOpenAICompatible({ name: 'local', baseURL, includeUsage: true })('m'), prompt: 'Hi', maxOutputTokens: 8 }),
    langchain: () => new ChatOpenAI({ model: 'm', maxTokens: 8, apiKey: 'k', configuration: { baseURL } }).stream('Hi'),
    openai: () => openai.chat.completions.create(ask),
    anthropic: () => anthropic.messages.create(ask),
    ollama: () => ollama.chat({ ...ask, options: { num_predict: 8 } }),
    axios: () => axios.post(route, ask, { responseType: 'stream', proxy: false }),
    got: () => got.post(route, { json: ask }),
    undici: () => undici.request(route, { method: 'POST', body: JSON.stringify(ask) }),
    http: () => new Promise((resolve) => request(route, { method: 'POST' }, resolve).end(JSON.stringify(ask))),
  }
  for (const [name, app] of Object.entries(apps)) test(name, async () => {
    const options = { consume: true, runs: 3, promptCache: 'miss', recording: 'recorded-' + process.pid + name }
    for (const source of ['record', 'replay']) {
      const result = await observe(app, { ...options, source })
      expect(result).toMeetBudget({ calls: { min: { min: 1 }, max: { max: 1 } }, runOutputTokens: { min: { min: 8 } }, ttftMs: { min: { min: 0 } }, firstByteMs: { min: { min: 0 } } })
    }
  })`

/** Jest gets CommonJS, its own globals, and got from Node's own loader, since got is an ES module alone. */
function forJest(source) {
  const adapted = source
    .replace(/import \{.*\} from 'vitest'/, '')
    .replace("import got from 'got'", 'const { got } = globalThis')
    .replace(/describe\.skipIf\(.*\)\(/, 'describe(')
    .replaceAll(".ts'", ".cjs'")
  return ts.transpileModule(adapted, { compilerOptions: { module: 'commonjs', target: 'es2022' } }).outputText
}

const JEST_FILES = {
  'jest.config.cjs': `module.exports = { setupFilesAfterEnv: ['inference-budget/jest'], testMatch: ['**/*.test.cjs'], transform: {},
    testEnvironment: './environment.mjs', reporters: ['default', 'inference-budget/jest/reporter'] }`,
  'environment.mjs': `import got from 'got'
    import { TestEnvironment } from 'jest-environment-node'
    export default class extends TestEnvironment { async setup() { await super.setup(); this.global.got = got } }`,
}

const VITEST_FILES = {
  // In a root config, to show that the plugin reaches its projects.
  'vitest.config.mjs': `import { inferenceBudget } from 'inference-budget/vitest/plugin'
    export default { plugins: [inferenceBudget()], test: { projects: [{ test: { name: 'apps' } }] } }`,
}

function putter(folder, runner) {
  for (const [name, content] of Object.entries(runner === 'jest' ? JEST_FILES : VITEST_FILES))
    write(join(folder, name), content)
  return (name, source) =>
    runner === 'jest'
      ? write(join(folder, name.replace(/\.ts$/, '.cjs')), forJest(source))
      : write(join(folder, name), source)
}

/** The example's code and some of its tests, each file by its name, after one edit. */
function editExample(tests, [edited, from, to] = []) {
  const example = join(root, 'examples/app')
  const names = readdirSync(example).filter((name) => /^\w+\.ts$/.test(name) || tests.includes(name))
  return names.map((name) => {
    const source = read(join(example, name))
    const changed = name === edited ? source.replace(from, () => to) : source
    if (name === edited && changed === source) throw new Error(`${from} is no longer in ${name}.`)
    return [name, changed]
  })
}

export function writeApps(folder, runner, faults) {
  const put = putter(folder, runner)
  for (const fault of faults) {
    for (const [name, source] of editExample(['bot.test.ts'], FAULTS[fault].edit)) {
      // Three runs are enough for a budget, and the copies need not wait for each other.
      const brief = source.replace('inputs: QUESTIONS,', '$& runs: 3, lock: false,')
      put(join(fault, name), brief.replace("'is quick and cheap'", `'with the fault ${fault}'`))
    }
  }
  put('clients.test.ts', CLIENTS_TEST)
}

/** A copy of the example for each pull request: as it is on main, or with its edit and its race. */
export function writePullRequests(folder, runner, titles, isEdited) {
  const put = putter(folder, runner)
  for (const title of titles) {
    const { edit, race } = PULL_REQUESTS[title]
    for (const [name, source] of editExample(['calls.test.ts', race && 'race.test.ts'], isEdited ? edit : [])) {
      // One question makes half the runs, and the limits leave room for a busy machine.
      const brief = source
        .replace("'origin/main' },", "'main', timeoutMs: '5m' }, tolerance: '10%', maxPairs: 20,")
        .replace(name === 'race.test.ts' ? 'inputs: QUESTIONS' : /$^/, 'inputs: QUESTIONS.slice(0, 1)')
      put(join(title, name), brief.replace(/test\('.*'/, `test('pull request ${title} ${name.split('.')[0]}'`))
    }
  }
}
