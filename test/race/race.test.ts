// Races against a revision, with the real runners in real repositories. They are judged on counts, which no machine changes.
import { existsSync, readdirSync, statSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test, vi } from 'vitest'
import { mockModels } from '../support/apps.ts'
import { read, root, scratch, write } from '../support/files.ts'
import { RUNNERS, start } from '../support/process.ts'
import { dialect, git, RACES, repository, writeAll } from '../support/repository.ts'
import { oneLine } from '../support/results.ts'

const [VITEST, JEST] = RUNNERS

/** All that git and the disk say of a repository, but its reports. */
const describeState = (folder) => ({
  index: statSync(join(folder, '.git/index')).mtimeMs,
  files: readdirSync(join(folder, '.git'), { recursive: true }).sort(),
  refs: git(folder, 'for-each-ref'),
  status: git(folder, '--no-optional-locks', 'status', '--porcelain', '--untracked-files=all'),
})

const isAlive = (pid) => {
  try {
    return process.kill(pid, 0) && !(existsSync('/proc') && /\) Z /.test(read(`/proc/${pid}/stat`)))
  } catch {
    return false
  }
}

describe.each(RUNNERS)('in $name', (runner) => {
  test('an untracked test races the merge base, names the change, and leaves the repository as it was', async () => {
    const server = await mockModels()
    const { js, app, tests, exporting } = dialect(runner, server.url)
    const { folder, commit, race } = repository(runner, {
      [`bot.${js}`]: app("'Answer.'"),
      [`prompt.${js}`]: exporting({ SYSTEM: "'Be brief.'" }),
    })
    git(folder, 'checkout', '--quiet', 'main')
    writeAll(folder, { [`bot.${js}`]: app("'Later on main.'") })
    git(folder, 'commit', '--quiet', '--all', '--message=Later')
    git(folder, 'checkout', '--quiet', 'change')
    writeAll(folder, { [`bot.${js}`]: 'stashed' })
    git(folder, 'stash', '--quiet')
    writeAll(folder, {
      [`bot.${js}`]: app("'Check the spelling first.'", "'Answer.'"),
      [`prompt.${js}`]: exporting({ SYSTEM: "'Be brief, and kind, and true.'" }),
      [`a.${runner.ending}`]: tests(
        { [`./bot.${js}`]: 'answer', [`./prompt.${js}`]: 'SYSTEM' },
        `describe('the (bot)', () => {
          afterAll(() => fetch('${server.url}/after/' + process.pid))
          test('is [not] slower?', async () => {
            expect(await observe(answer, { runs: 3 })).toMeetBudget({ calls: { min: { min: 2 } } })
            await race({}, {}, { provider: 'openai', url: '${server.url}/v1', model: 'm', prompt: 'p', system: SYSTEM, metrics: ['promptTokens'] })
              .then(({ changed, verdict }) => console.log('request:', changed.join(), verdict))
            expect(await race(answer)).toHaveNoRegression()
          })
        })`,
      ),
    })
    const before = describeState(folder)

    const { code, output, of } = await race()
    const [comparison] = Object.values(of)
    expect(code, output).toBe(1)
    expect(output).toContain('request: system regressed')
    expect(comparison).toMatchObject({ verdict: 'regressed', pairs: 10, revision: { ref: 'main', commit } })
    expect([comparison.base.stats.calls.max, comparison.head.stats.calls.min]).toEqual([1, 2])
    expect(comparison.differences).toEqual([expect.stringMatching(/^m #2: is a new call, with ≈ \d+ prompt tokens$/)])
    expect(oneLine(output)).toContain(`the working tree against ${commit.slice(0, 7)}, from main`)
    const systems = new Set(server.calls.filter(({ stream }) => !stream).map(({ messages }) => messages[0].content))
    expect([...systems].sort()).toEqual(['Answer.', 'Check the spelling first.'])
    expect(describeState(folder)).toEqual(before)
    // The hook ran in the parent and in both bases, and none of them is left.
    const pids = server.requests.flatMap(({ path }) => /^\/after\/(\d+)/.exec(path)?.[1] ?? []).map(Number)
    expect(pids.map(isAlive)).toEqual([false, false, false])
  })

  test("a linked workspace package is the base's own, and .env and shared paths are the working tree's", async () => {
    const server = await mockModels()
    const { js, app, tests, exporting } = dialect(runner, server.url)
    const reading = `${runner.load('readFileSync', 'node:fs')}\n${runner.load('RULES', '@shop/rules')}\n`
    const { folder, race } = repository(
      runner,
      {
        'prompts/tone': 'dry',
        'packages/rules/package.json': JSON.stringify({ name: '@shop/rules', main: `index.${js}` }),
        [`packages/rules/index.${js}`]: exporting({ RULES: "'old'" }),
        [`bot.${js}`]:
          reading +
          app(
            "[RULES, readFileSync('.env'), readFileSync('dist/data'), readFileSync(process.env.PROMPTS + '/tone')].join()",
          ),
        [`a.${runner.ending}`]: tests(
          { [`./bot.${js}`]: 'answer' },
          RACES.replace('answer', "answer, { share: ['dist/data'] }"),
        ),
      },
      {
        [`packages/rules/index.${js}`]: exporting({ RULES: "'new and a good deal longer'" }),
        'prompts/tone': 'warm',
        '.env': 'secret',
        'dist/data': 'data',
        'node_modules/@shop/.keep': '',
      },
    )
    symlinkSync('../../packages/rules', join(folder, 'node_modules/@shop/rules'))
    const { output, of } = await race([], { PROMPTS: join(folder, 'prompts') })
    expect(of.races?.verdict, output).toBe('regressed')
    expect(new Set(server.calls.map(({ messages }) => messages[0].content))).toEqual(
      new Set(['old,secret,data,dry', 'new and a good deal longer,secret,data,warm']),
    )
  })

  test('a test that imports what the change adds has no base, and says so', async () => {
    const { js, app, tests, exporting } = dialect(runner, (await mockModels()).url)
    const aliased =
      runner === VITEST ? { alias: { '@app': './app' } } : { moduleNameMapper: { '^@app/(.*)': '<rootDir>/app/$1' } }
    const named = (name, from, body = RACES) => ({
      [`${name}.${runner.ending}`]: tests(
        { [from]: name === 'constant' ? 'answer, NEW' : 'answer' },
        body.replace('races', name),
      ),
    })
    const config = runner.config({ json: 'out/report.json' }, aliased)
    for (const name in config) config[name] = config[name].replace('"./app"', "import.meta.dirname + '/app'")
    const { race } = repository(
      runner,
      {
        ...config,
        [`app/old.${js}`]: exporting({ answer: '() => 1' }),
        [`app/other.${js}`]: exporting({ other: '1' }),
      },
      {
        [`app/new.${js}`]: app("'a'"),
        [`app/old.${js}`]: exporting({ answer: '() => 1', NEW: '2' }),
        [`app/other.${js}`]: app("'a'"),
        ...named('file', `./app/new.${js}`),
        ...named('constant', `./app/old.${js}`),
        ...named('alias', `@app/new.${js}`),
        ...named('export', `@app/other.${js}`, RACES.replace('answer', '() => answer()')),
        ...named('value', `@app/other.${js}`),
        ...named('strict', `./app/new.${js}`, RACES.replace('Regression()', "Regression({ inconclusive: 'fail' })")),
      },
    )
    const { output, of } = await race()
    expect(output).toMatch(/Tests:? +1 failed[ |,]+5 passed/)
    const said = (name) => [
      of[name].verdict,
      of[name].pairs,
      /imports (.*), which this change adds/.exec(of[name].notices[0].message)[1],
    ]
    expect(['file', 'constant', 'alias', 'export', 'value'].map(said)).toEqual([
      ['inconclusive', 0, `"./app/new.${js}"`],
      ['inconclusive', 0, `NEW from "./app/old.${js}"`],
      ['inconclusive', 0, `"@app/new.${js}"`],
      ['inconclusive', 0, `answer from "@app/other.${js}"`],
      ['inconclusive', 0, 'the value of "head"'],
    ])
    expect(oneLine(output)).toContain('! inconclusive. Nothing was raced against main: the test imports')
  })

  test('a base that crashes, hangs or lacks its build is an error with the remedy, and keeps keys out of it', async () => {
    const { js, app, tests, exporting } = dialect(runner, (await mockModels()).url)
    const bases = {
      loading: "throw new Error('no database at ' + process.env.SHOP_TOKEN)",
      running: exporting({ answer: "() => { throw new Error('refused ' + process.env.SHOP_TOKEN) }" }),
      dying: exporting({ answer: "() => process.kill(process.pid, 'SIGKILL')" }),
      spinning: 'for (;;);',
      unbuilt: `${runner.load('x', `./dist/built.${js}`)}\n${exporting({ answer: 'x' })}`,
    }
    const each = (make) => Object.fromEntries(Object.keys(bases).map(make))
    const body = (name) => `test('${name}', () => race(answer, ${name === 'spinning' ? "{ timeoutMs: '1s' }" : '{}'}))`
    const { race } = repository(
      runner,
      each((name) => [`${name}.${js}`, bases[name] + (/loading|spinning/.test(name) ? `\n${app("'a'")}` : '')]),
      {
        ...each((name) => [`${name}.${js}`, app("'a'")]),
        ...each((name) => [`${name}.${runner.ending}`, tests({ [`./${name}.${js}`]: 'answer' }, body(name))]),
      },
    )
    const { output } = await race([], { SHOP_TOKEN: 'hunter2hunter2' })
    expect(output).toMatch(/Tests:? +5 failed/)
    expect(output).not.toContain('hunter2')
    for (const said of [
      /ended before its test reached the race\..{0,900}no database at \[key\]/,
      /from main\) failed: refused \[key\]/,
      /ended in mid-race/,
      /has not reached the race for 1.00 s\. .{0,90}raise "base.timeoutMs"/,
      /pass "base.build".{0,900}dist\/built/,
    ])
      expect(oneLine(output)).toMatch(said)
  })
})

test('a ref that cannot be raced is named with its remedy, and reaches no shell', async () => {
  const { app, tests } = dialect(JEST, (await mockModels()).url)
  const refs = ['origin/nope', '--output=x', '$(touch shell)', 'orphan', 'main']
  const body = refs
    .map((ref) => `test(${JSON.stringify(ref)}, () => race(answer, { ref: ${JSON.stringify(ref)} }))`)
    .join('\n')
  const files = { 'bot.js': app("'a'"), 'a.test.js': tests({ './bot.js': 'answer' }, body) }
  const { folder, env, race } = repository(JEST, files)
  git(folder, 'branch', 'orphan', git(folder, 'commit-tree', '-m', 'Alone', 'HEAD^{tree}'))
  const { output } = await race(['-t', 'nope|output|shell|orphan'])
  expect(output).toContain('has no commit "origin/nope", and none is ever fetched. Check its name')
  expect(output).toContain('"base.ref" must be a branch, tag or commit')
  expect(output).toContain('"orphan" and HEAD have no commit in common')
  expect([existsSync(join(folder, 'shell')), readdirSync(env.INFERENCE_BUDGET_CACHE)]).toEqual([false, []])

  const replayed = await race(['-t', 'nope'], { INFERENCE_BUDGET_SOURCE: 'replay' })
  expect(replayed.of['origin/nope']).toMatchObject({
    verdict: 'inconclusive',
    pairs: 0,
    notices: [{ code: 'not-raced' }],
  })

  git(folder, 'commit', '--quiet', '--allow-empty', '--message=Change')
  write(join(folder, '.git/shallow'), git(folder, 'rev-parse', 'HEAD'))
  expect((await race(['-t', 'main|nope'])).output.match(/The clone is shallow.*`fetch-depth: 0`/g)).toHaveLength(2)
  write(join(folder, '.git/HEAD'), 'gone')
  const outside = await race(['-t', 'main'], { GIT_CEILING_DIRECTORIES: join(folder, '..') })
  expect(outside.output).toContain('needs a git repository')
})

test('another lockfile is installed once, for parallel tests too, and the oldest checkouts go', async () => {
  const server = await mockModels()
  const { app, tests } = dialect(JEST, server.url)
  const manifest = { name: 'shop', dependencies: { rules: 'file:rules' } }
  const lock = (version) =>
    JSON.stringify({
      name: 'shop',
      lockfileVersion: 3,
      packages: { '': manifest, 'node_modules/rules': { resolved: 'rules', link: true }, rules: { version } },
    })
  const log = join(scratch(), 'builds')
  const racing = tests({ './bot.js': 'answer' }, RACES.replace('answer', `answer, { build: 'echo built >> ${log}' }`))
  const { env, race } = repository(
    JEST,
    {
      'package.json': JSON.stringify(manifest),
      'package-lock.json': lock('1.0.0'),
      'rules/package.json': '{ "version": "1.0.0" }',
      'rules/index.js': "module.exports = 'installed'",
      'bot.js': app("require('rules')"),
    },
    {
      'package-lock.json': lock('2.0.0'),
      'node_modules/rules/index.js': "module.exports = 'the head'",
      'a.test.js': racing,
      'b.test.js': racing,
    },
  )
  const old = [0, 1, 2, 3, 4, 5].map((n) => `base-${'0'.repeat(12)}-${String(n).repeat(12)}`)
  for (const name of [...old, 'not-ours']) write(join(env.INFERENCE_BUDGET_CACHE, name, 'ready'), '')
  const { code, output } = await race(['--maxWorkers=2'], { npm_config_offline: 'true' })
  expect(code, output).toBe(0)
  expect(new Set(server.calls.map(({ messages }) => messages[0].content))).toEqual(new Set(['installed', 'the head']))
  expect(read(log)).toBe('built\n')
  const kept = readdirSync(env.INFERENCE_BUDGET_CACHE)
  expect([kept.length, kept.includes('not-ours')]).toEqual([6, true])
})

test.each(RUNNERS)("in $name, an installed package that imports the project's code gets the base's", async (runner) => {
  const server = await mockModels()
  const { js, app, tests } = dialect(runner, server.url)
  const { folder, race } = repository(
    runner,
    {
      'rules/index.js': "module.exports = 'old'",
      [`bot.${js}`]: `${runner.load('rules', 'plugin')}\n${app('rules')}`,
      [`a.${runner.ending}`]: tests({ [`./bot.${js}`]: 'answer' }, RACES),
    },
    {
      'rules/index.js': "module.exports = 'new'",
      'node_modules/plugin/index.js': "exports.rules = require('rules')",
    },
  )
  symlinkSync('../rules', join(folder, 'node_modules/rules'))
  const { output } = await race()
  expect(new Set(server.calls.map(({ messages }) => messages[0].content)), output).toEqual(new Set(['old', 'new']))
})

test("a workspace package that is installed as a copy is not shared, and today's variables do not reach the base", async () => {
  const server = await mockModels()
  const { app, tests } = dialect(VITEST, server.url)
  const manifest = JSON.stringify({ dependencies: { rules: 'file:rules' } })
  const install = 'mkdir -p node_modules && cp -r rules node_modules'
  const body = `test('shares', () => race(answer))\ntest('installs', () => race(answer, { install: '${install}' }))`
  const { race } = repository(
    VITEST,
    {
      'package.json': manifest,
      'rules/index.js': "exports.rules = 'old'",
      'bot.mjs': `import { rules } from 'rules'\n${app('rules + process.env.TONE')}`,
    },
    {
      'node_modules/rules/index.js': "exports.rules = 'new'",
      'a.test.mjs': tests({ './bot.mjs': 'answer' }, body),
      ...VITEST.config({ json: 'out/report.json' }, { env: { TONE: ' and warm' } }),
    },
  )
  const { output } = await race()
  expect(output).toContain('"rules" is installed as a copy of the working tree\'s code')
  expect(new Set(server.calls.map(({ messages }) => messages[0].content)), output).toEqual(
    new Set(['oldundefined', 'new and warm']),
  )
})

test('the change that brings the test, and the configuration for it, is raced', async () => {
  const { app, tests } = dialect(VITEST, (await mockModels()).url)
  const { race } = repository(
    VITEST,
    { 'bot.mjs': app("'a'"), 'vitest.config.mjs': "export default { test: { include: ['unit/*'] } }" },
    { 'perf/a.test.mjs': tests({ '../bot.mjs': 'answer' }, RACES), ...VITEST.config({ json: 'out/report.json' }) },
  )
  const { code, output, of } = await race()
  expect([code, of.races?.pairs], output).toEqual([0, 10])
})

test("neither side is served from the other's cached prompt or question", async () => {
  let slot = ['', '']
  const hits = []
  const server = await mockModels(({ body }) => {
    const asked = body.messages.map(({ content }) => content)
    hits.push({ system: asked[0] === slot[0], question: asked[1] === slot[1] })
    slot = asked
  })
  const { app, tests } = dialect(JEST, server.url)
  const { race } = repository(
    JEST,
    {
      'bot.js': app("'old'"),
      'a.test.js': tests(
        { './bot.js': 'answer' },
        "test('races', () => race(answer, {}, { inputs: ['a', 'b', 'c'] }))",
      ),
    },
    { 'bot.js': app("'new'") },
  )
  const { output, of } = await race()
  expect(of.races?.pairs, output).toBe(10)
  // A side's first call after a switch is the unmeasured one, so all twenty measured calls follow one of their own.
  const following = hits.filter(({ system }) => system)
  expect(following).toEqual(Array(20).fill({ system: true, question: false }))
  for (const { runs } of [of.races.base, of.races.head])
    expect(runs.map(({ input }) => input).join('')).toBe('0120120120')
})

test('a race that is killed leaves no process, and the repository as it was', async () => {
  const server = await mockModels()
  const { app, tests, exporting } = dialect(JEST, server.url)
  const spinning = `async () => { await fetch('${server.url}/pid/' + process.pid); for (;;); }`
  const { folder, env } = repository(
    JEST,
    { 'bot.js': exporting({ answer: spinning }) },
    { 'bot.js': app("'a'"), 'a.test.js': tests({ './bot.js': 'answer' }, RACES) },
  )
  const before = describeState(folder)
  const { child } = start(process.execPath, [join(root, 'node_modules/jest/bin/jest.js'), '--runInBand'], {
    cwd: folder,
    env,
  })
  const pid = await vi.waitFor(() => Number(server.requests[0].path.slice(5)), 100_000)
  expect(isAlive(pid)).toBe(true)
  // In a session of its own, the base would have its own share of a busy CPU.
  const sessionOf = (id) =>
    read(`/proc/${id}/stat`)
      .replace(/^.*\) /, '')
      .split(' ')[3]
  if (existsSync('/proc')) expect(sessionOf(pid)).toBe(sessionOf(child.pid))
  child.kill('SIGKILL')
  await vi.waitFor(() => expect(isAlive(pid)).toBe(false), 60_000)
  expect(describeState(folder)).toEqual(before)
})
