// Fits a twin of a real server, and asks both what the fit never asked. Run it on a quiet machine:
//   npm run bench:twin -- ollama http://127.0.0.1:11434 smollm2:135m [PROFILE]
// PROFILE is a saved fit of that server, to use in place of a new one.
import { readFileSync } from 'node:fs'
import { benchmark, fakeDaemon, fitProfile } from '../dist/index.mjs'
import { machine, table, verdict } from './support.ts'

const TARGET = 0.15

const [provider, url, model, saved] = process.argv.slice(2)
if (!model)
  throw new Error('Give a provider, an address and a model, as in: ollama http://127.0.0.1:11434 smollm2:135m')

const opening = (path, bytes) => readFileSync(new URL(`../${path}`, import.meta.url), 'utf8').slice(0, bytes)

const CASES = [
  { text: 'a manual', system: opening('docs/budget.md', 300), maxTokens: 80, runs: 5 },
  { text: 'source code', system: opening('src/stats/signed-rank.ts', 1200), maxTokens: 10, runs: 5 },
  { text: 'a manual', system: opening('docs/reference/races.md', 1900), maxTokens: 40, runs: 5 },
  { text: 'a manual', system: opening('docs/reference/compare.md', 4800), maxTokens: 20, runs: 3 },
]

/** They differ from their first word on, so a cache holds only the system prompt. */
const QUESTIONS = [
  'Explain all of this to a beginner, step by step and at length.',
  'Write a detailed review of the text above, in five paragraphs.',
  'List twenty things that a reader could learn from it, with a reason for each.',
  'Compose a long letter to a colleague about what it says.',
  'Describe in great detail who might need this, and why they would.',
]

/** One and the same call, to show how far the machine itself drifts. */
async function control() {
  const { stats } = await benchmark({ provider, url, model, prompt: QUESTIONS[0], maxTokens: 24, runs: 3 })
  return `${Math.round(stats.latencyMs.median)} ms`
}

machine()
const controls = [await control()]
const beganMs = performance.now()
const profile = saved ?? (await fitProfile({ provider, url, model }))
if (!saved) console.log(`Fitted in ${Math.round((performance.now() - beganMs) / 1000)} s: ${JSON.stringify(profile)}`)

/** With the system prompt cached, and then without. */
async function ask(at, { text, ...request }) {
  const run = (more) => benchmark({ ...request, provider, url: at, model, warmup: 0, prompt: QUESTIONS, ...more })
  await run({ prompt: 'Hello.', promptCache: 'allow', runs: 1, maxTokens: 2 })
  return { hit: await run({ promptCache: 'allow' }), missed: await run({ promptCache: 'miss' }) }
}

const ofServer = []
for (const one of CASES) {
  controls.push(await control())
  ofServer.push(await ask(url, one))
}
console.log(`A control call before the fit, and before each case: ${controls.join(', ')}`)
// Twins only sleep, so they can all answer at once.
const ofTwin = await Promise.all(
  CASES.map(async (one) => {
    const twin = await fakeDaemon({ profile })
    return ask(twin.url, one).finally(twin.close)
  }),
)

const TIMED = ['clientTtftMs', 'latencyMs']
const rows = CASES.flatMap(({ text }, i) =>
  ['hit', 'missed'].map((cache) => {
    const medians = (metric) => [ofServer, ofTwin].map((results) => results[i][cache].stats[metric].median)
    const error = (metric) => medians(metric)[1] / medians(metric)[0] - 1
    const both = (metric) => medians(metric).map(Math.round).join(' / ')
    const { min, max } = ofServer[i][cache].stats.clientTtftMs
    return [
      text,
      both('promptTokens'),
      both('outputTokens'),
      cache,
      ...TIMED.map((metric) => `${both(metric)} (${error(metric) < 0 ? '' : '+'}${Math.round(100 * error(metric))}%)`),
      `${Math.round(min)} to ${Math.round(max)}`,
      verdict(TIMED.every((metric) => Math.abs(error(metric)) <= TARGET)),
    ]
  }),
)
table(`Medians of the server / of its twin: ${ofTwin[0].hit.conditions.twin}`, [
  ['system prompt', 'prompt tokens', 'output', 'cache', 'TTFT, ms', 'latency, ms', "the server's own TTFTs", ''],
  ...rows,
])
