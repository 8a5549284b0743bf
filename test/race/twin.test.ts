// Pull requests to the example app, raced on its twin. Each costs hundreds of milliseconds that the twin itself sleeps.
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { read, root } from '../support/files.ts'
import { RUNNERS } from '../support/process.ts'
import { repository } from '../support/repository.ts'

const EXAMPLE = join(root, 'examples/app')
const names = readdirSync(EXAMPLE).filter((name) => /^(\w+\.ts|twin\.test\.ts|.*\.profile\.json)$/.test(name))
const files = Object.fromEntries(names.map((name) => [name, read(join(EXAMPLE, name))]))

// Quick generation shortens the runs, and leaves the prompts at the fitted pace.
const profile = JSON.stringify({ ...JSON.parse(files['smollm2.profile.json']), tokPerSec: 2000 })
const racing = files['twin.test.ts'].replace(
  "'origin/main' },",
  "'main', timeoutMs: '100s' }, metrics: ['ttftMs'], maxPairs: 30,",
)

test.each([
  ['doubles its system prompt', 'miss', "...orders].join('\\n')", '$&.repeat(2)', /system prompt/],
  ['breaks its prefix cache', 'allow', '[RULES,', '[new Date().toISOString(), RULES,', /the prompt cache is lost/],
])('a pull request that %s regresses on the twin', async (_what, promptCache, from, to, cause) => {
  const base = {
    ...files,
    'smollm2.profile.json': profile,
    'twin.test.ts': racing.replace("['miss', 'allow']", `['${promptCache}']`),
  }
  const { race } = repository(RUNNERS[0], base, { 'bot.ts': files['bot.ts'].replace(from, to) })

  const { code, output, of } = await race()
  const [comparison] = Object.values(of)
  expect([code, comparison.verdict], output).toEqual([1, 'regressed'])
  expect(comparison.differences.join('\n')).toMatch(cause)
  const readsCache = ({ samples }) => samples.some(({ step, cachedTokens }) => step === 'answer' && cachedTokens > 50)
  expect([comparison.base, comparison.head].map(readsCache)).toEqual([promptCache === 'allow', false])
  expect(output).toContain('FAKE DAEMON, twin of smollm2:135m')
})
