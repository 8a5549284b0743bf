// `diff`, in scratch repositories. The call snapshots come from a made-up app on a made-up server.

import { renameSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { diffCallSnapshots } from '../../src/commands/diff/diff.ts'
import { observe } from '../../src/index.ts'
import { markdownDiff, terminalDiff } from '../../src/report/diff.ts'
import { detectScreen } from '../../src/report/terminal/layout.ts'
import { updateCallSnapshots } from '../../src/store/call-snapshot.ts'
import { data, read, scratch, write } from '../support/files.ts'
import { cli } from '../support/process.ts'
import { commitBase, git } from '../support/repository.ts'
import { failure, times } from '../support/results.ts'
import { serve } from '../support/servers.ts'

const FILE = 'app/__calls__/bot.test.ts.json'
const RULE = 'Answer politely, and cite the article that you used. '
const PRICES = { mine: { input: 1000, cachedInput: 1000, output: 0 } }

/** The summary of an app with one step. With `varies`, its system prompt starts with the question. */
async function summarise({
  rules = 20,
  model = 'mine',
  inputs = ['One?', 'Two?'],
  step = 'answer',
  varies = false,
} = {}) {
  const { url } = await serve(() => ({ choices: [{ message: { content: 'Yes' }, finish_reason: 'stop' }] }))
  const ask = async (question) => {
    const system = { role: 'system', content: (varies ? question : '') + RULE.repeat(rules) }
    const body = JSON.stringify({ model, messages: [system, { role: 'user', content: question }] })
    await (await fetch(`${url}/v1/chat/completions`, { method: 'POST', body })).text()
  }
  return (await observe(ask, { inputs, warmup: 0, steps: { [step]: () => true } })).shape.summary
}

const save = (folder, tests, file = FILE) =>
  updateCallSnapshots(join(folder, file), () =>
    Object.entries(tests).map(([name, summary]) => ({ name, server: 'fake', ...summary })),
  )

async function repositoryWith(base, head = undefined) {
  const folder = scratch()
  await save(folder, base)
  commitBase(folder)
  if (head) await save(folder, head)
  return folder
}

const diffOf = (folder, options = {}) => diffCallSnapshots(folder, 'main', options)
const texts = ({ changes }) => changes.map(({ text }) => text).join('\n')

test('the command reports accepted growth with its cost, and fails only above a limit', async () => {
  const [small, large] = [await summarise({ model: 'gpt-4o' }), await summarise({ model: 'gpt-4o', rules: 60 })]
  const cwd = await repositoryWith({ grows: small, stays: small }, { grows: large, stays: small })
  git(cwd, 'commit', '--all', '--message=Grow')
  const [shown, over] = await Promise.all([
    cli(['diff', 'main', '--markdown', 'out/diff.md', '--per-month', '300000'], { cwd: join(cwd, 'app') }),
    cli(['diff', 'main', '--fail-above', '20%'], { cwd }),
  ])
  expect([shown.code, over.code]).toEqual([0, 1])
  expect(shown.stdout).toMatch(/1 grew\n\napp\/bot.test.ts > grows: \+\d+%.*answer +.*system.*list\s+prices\s+of/s)
  expect(shown.stdout).not.toContain('stays')
  expect(over.stdout).toContain('1 test grew by more than 20%.')

  const row = read(join(cwd, 'app/out/diff.md')).match(/^\| 🔺.*/m)[0]
  const [tokens, , perThousand, perMonth] = row
    .split(' | ')
    .slice(3)
    .map((cell) => cell.match(/\d[\d,.]*/g).map((number) => Number(number.replaceAll(',', ''))))
  // Too short for OpenAI to cache, so every token costs gpt-4o's $2.50 a million.
  for (const side of [0, 1]) {
    expect(perThousand[side]).toBeCloseTo(tokens[side] * 0.0025, 1)
    expect(perMonth[side] / (tokens[side] * 0.75)).toBeCloseTo(1, 1)
  }
})

test('with no change it prints one line, and a bad flag is a set-up fault', async () => {
  const cwd = await repositoryWith({ same: await summarise() })
  // Reformatting is no change, and neither is another JSON file.
  write(join(cwd, FILE), Buffer.from(`\ufeff${JSON.stringify(JSON.parse(read(join(cwd, FILE))))}\r\n`, 'utf16le'))
  write(join(cwd, 'other.json'), '{ not JSON')
  const [same, bad] = await Promise.all(
    [
      ['--fail-above', '0%', '--markdown', 'diff.md'],
      ['--fail-above', '20'],
    ].map((flags) => cli(['diff', 'main', ...flags], { cwd })),
  )
  expect(same).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^No call snapshot has changed since main \(\w{7}\)\.\n$/),
  })
  expect(read(join(cwd, 'diff.md'))).toBe(same.stdout)
  expect(bad).toMatchObject({ code: 2, stderr: expect.stringMatching(/--fail-above.*'10%'/) })
})

test('it compares with the merge base, and not with what the ref gained since', async () => {
  const folder = await repositoryWith({ bot: await summarise() })
  git(folder, 'checkout', 'main')
  await save(folder, { bot: await summarise({ rules: 90 }) })
  git(folder, 'commit', '--all', '--message=Grow')
  git(folder, 'checkout', 'change')
  expect((await diffOf(folder)).tests).toEqual([])
})

test('growth is in cost where there is a price, and otherwise counts a lost cache', async () => {
  const folder = await repositoryWith({ bot: await summarise() }, { bot: await summarise({ varies: true }) })
  const [unpriced] = (await diffOf(folder, { failAbove: 0.5 })).tests
  expect(unpriced).toMatchObject({ isOverLimit: true, after: { costUsd: null } })
  expect(texts(unpriced)).toContain('cache')
  // At these prices a cached token is no cheaper.
  const [priced] = (await diffOf(folder, { failAbove: 0.5, prices: PRICES })).tests
  expect(priced.isOverLimit).toBe(false)
  expect(priced.after.costUsd).toBeCloseTo(priced.after.promptTokens / 1000)
})

describe('a renamed test', () => {
  test('still shows its growth, beside others with the same inputs and steps', async () => {
    const [small, medium, large] = [await summarise(), await summarise({ rules: 40 }), await summarise({ rules: 160 })]
    const folder = await repositoryWith({ a: medium, b: small }, { x: large, y: medium })
    const { tests } = await diffOf(folder, { failAbove: 5 })
    expect(tests).toMatchObject([
      { test: 'app/bot.test.ts > x', isOverLimit: true },
      { test: 'app/bot.test.ts > y', growth: 0 },
    ])
    expect(tests.map(texts)).toEqual([
      expect.stringMatching(/renamed from .* > b$/),
      'was renamed from app/bot.test.ts > a',
    ])
  })

  test('is followed into another file, even an untracked one outside __calls__', async () => {
    const folder = await repositoryWith({ bot: await summarise() }, { bot: await summarise({ rules: 10 }) })
    renameSync(join(folder, FILE), join(folder, 'moved.json'))
    const { tests } = await diffOf(folder)
    expect(tests).toMatchObject([{ test: 'moved.json > bot', growth: expect.toSatisfy((growth) => growth < -0.2) }])
  })

  test('needs the same inputs: otherwise one test is new and one is removed, and neither breaks a limit', async () => {
    const folder = await repositoryWith({ old: await summarise() }, { fresh: await summarise({ inputs: ['Other?'] }) })
    const diff = await diffOf(folder, { failAbove: 0 })
    expect(diff.tests.map(({ isOverLimit }) => isOverLimit)).toEqual([false, false])
    expect(markdownDiff(diff)).toMatch(/1 new, 1 removed.*fresh \| new \|.*old \| removed \|/s)
  })
})

test('replacing the inputs does not hide growth', async () => {
  const head = {
    all: await summarise({ rules: 80, inputs: ['A?', 'B?'] }),
    some: await summarise({ rules: 80, inputs: ['One?', 'B?'] }),
  }
  const folder = await repositoryWith({ all: await summarise(), some: await summarise() }, head)
  const { tests } = await diffOf(folder, { failAbove: 1 })
  expect(tests.map(({ isOverLimit }) => isOverLimit)).toEqual([true, true])
  expect(tests.map(texts).join()).toMatch(/^(?=.*for different inputs)(?=.*for the other 1)/s)
})

describe('format 1', () => {
  function repositoryOfFormat1() {
    const folder = scratch()
    write(join(folder, FILE), read(data('call-snapshot-1.json')))
    commitBase(folder)
    return folder
  }

  test('is compared in bytes', async () => {
    const folder = repositoryOfFormat1()
    write(join(folder, FILE), read(join(folder, FILE)).replace('[406, 438]', '[1406, 1438]'))
    const diff = await diffOf(folder, { perMonth: 1000 })
    expect(diff.tests[0].after.bytes - diff.tests[0].before.bytes).toBe(1000)
    expect(markdownDiff(diff)).toMatch(/\| prompt size \|\n.*829 B → 1\.8 kB \|.*answer: system prompt/s)
  })

  test('cannot be compared with format 2, so an upgrade does not pass a limit', async () => {
    const folder = repositoryOfFormat1()
    await save(folder, { 'the route asks for no more than it did': await summarise() })
    const diff = await diffOf(folder, { failAbove: 10 })
    expect(diff.tests).toMatchObject([{ growth: null, isOverLimit: true }])
    expect(markdownDiff(diff)).toMatch(/could not be judged against the limit.*829 B → ≈ \d+/s)
  })
})

test('a missing ref, a shallow clone, no repository and a damaged file each get their remedy', async () => {
  const folder = await repositoryWith({ bot: await summarise() })
  git(folder, 'commit', '--allow-empty', '--message=Change')
  const shallow = join(scratch(), 'clone')
  git(folder, 'clone', '--depth=1', '--no-single-branch', `file://${folder}`, shallow)
  const refusal = (cwd, ref) => failure(diffCallSnapshots(cwd, ref, {}))
  expect(await refusal(folder, 'origin/main')).toMatch(/^diff: this clone has no commit "origin\/main".*git fetch/)
  expect(await refusal(shallow, 'origin/main')).toMatch(/^diff: .*shallow.*fetch-depth: 0/)
  expect(await refusal(scratch(), 'main')).toMatch(/^diff: .*needs a git repository.*Run it in a clone\.$/)
  write(join(folder, FILE), read(join(folder, FILE)).slice(0, 20))
  expect(await refusal(folder, 'main')).toContain(FILE)
  // A base that git cannot read must not look like a base with no tests.
  const blob = git(folder, 'rev-parse', `main:${FILE}`)
  rmSync(join(folder, '.git/objects', blob.slice(0, 2), blob.slice(2)))
  expect(await refusal(folder, 'main')).toContain('git could not read the base')
})

test('names stay text, and a long report fits in a comment', async () => {
  const hostile = '| <script>x</script> [a](http://evil.example) `b` @team\n::error::pwned \x1b[31m'
  const [small, large] = [await summarise({ step: hostile }), await summarise({ step: hostile, rules: 40 })]
  const all = (summary) => Object.fromEntries(times(500, (i) => [`${hostile} ${i}`, summary]))
  const diff = await diffOf(await repositoryWith(all(small), all(large)))
  const [markdown, terminal] = [markdownDiff(diff), terminalDiff(diff, detectScreen({}))]
  expect(markdown).toMatch(/500 grew.*pwned.*did not fit/s)
  expect(markdown).not.toMatch(/<script|(?<!\\)[`[]|@team|http:\/\/|[^\\]\| &#60;/)
  expect(markdown.length).toBeLessThan(65_536)
  expect([terminal.includes('\x1b'), /(^|\s)::/m.test(terminal), terminal.includes('pwned')]).toEqual([
    false,
    false,
    true,
  ])
})
