#!/usr/bin/env node
import { readFileSync } from 'node:fs'
import { Command, CommanderError, Option } from 'commander'
import { FIT_OPTIONS } from '../commands/fit/fit-profile.ts'
import { DEFAULT_PROFILE } from '../fake/options.ts'
import { distFile } from '../support/dist-file.ts'
import { InferenceBudgetError, messageOf } from '../support/errors.ts'
import { plain } from '../support/text.ts'
import { diffCommand } from './diff.ts'
import { profileCommand, serveCommand } from './fake.ts'
import { addFlags, FLAG_GROUPS, flagsFor, json, kebab, measuringFlags, number, once } from './flags.ts'
import { calibrateCommand, capacityCommand, compareCommand, rankCommand, runCommand, sweepCommand } from './measure.ts'
import { EXIT } from './output.ts'
import { compareSavedCommand, mergeCommand, reportCommand } from './saved.ts'
import { addWorkloadFlags } from './workload-flags.ts'

const EXIT_CODES = `Exit codes: 0 all is well; 1 a broken budget, a regression or failed calls;
2 a set-up fault; 130 interrupted (what was measured is printed and saved).`

/** Commander echoes a mistyped flag. This drops its value, which may be an API key. */
const withoutFlagValue = (text: string) => text.replace(/(unknown option '[^=']*)=.*'/, "$1'")

const program = new Command('inference-budget')
  .description('Measure how fast a language model answers, and hold it to a budget.')
  .version(JSON.parse(readFileSync(distFile('../package.json'), 'utf8')).version)
  .addHelpText('after', `\nTry it with no server:\n  inference-budget run --fake\n\n${EXIT_CODES}`)
  .configureOutput({ outputError: (text, write) => write(withoutFlagValue(text).split('\n').map(plain).join('\n')) })
  .exitOverride()

const BUDGET_HELP = "a limit such as 'ttftMs.p95<=400', or a budget as JSON or @file; repeatable"

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value]

const range = (value: string): unknown => value.split(/,|\.\./).map(number)

function addCommand(usage: string, description: string, examples: string[]): Command {
  const lines = examples.map((example) => `  inference-budget ${example}\n`).join('')
  return program.command(usage).description(description).addHelpText('after', `\nExamples:\n${lines}\n${EXIT_CODES}`)
}

/** Turns a function that returns an exit code into a Commander action. */
function exitWith<Args extends unknown[]>(run: (...args: Args) => Promise<number> | number) {
  return async (...args: Args) => {
    process.exitCode = await run(...args)
  }
}

const addReportFlags = (command: Command): Command =>
  command
    .optionsGroup('Reports:')
    .option('--json <file>', 'save everything that was measured')
    .option('--markdown <file>', 'write a summary for a pull request')
    .option('--csv <file>', 'write one row for each call')
    .option('--html <file>', 'write one page with charts')

function addMeasuringFlags(command: Command, own: Parameters<typeof measuringFlags>[0]): void {
  addFlags(command, measuringFlags(own))
    .option('--keep-text', "keep the answers' text in the recording")
    .option('--no-lock', 'do not take turns with other measurements of the server')
    .option('--fake', 'try it on a built-in fake daemon, with no server')
  addWorkloadFlags(addReportFlags(command))
}

const run = addCommand('run', 'measure a model, and print a test that holds it to that speed', [
  'run --model qwen2.5:7b --prompt @prompt.txt --html report.html',
  "run --model qwen2.5:7b --budget 'tokPerSec.median>=40'",
  'run --model qwen2.5:7b --dataset chats.json --limit 200 --rate 4',
])
run.option('--budget <limit>', BUDGET_HELP, collect).action(exitWith(runCommand))
addMeasuringFlags(run, [...FLAG_GROUPS.load, ...FLAG_GROUPS.shard])

const compareHelp = 'measure two variants in pairs, or compare two saved results, and fail on a regression'
const compare = addCommand('compare [base.json] [head.json]', compareHelp, [
  'compare --base model=qwen2.5:3b --head model=qwen2.5:7b',
  'compare --model m --base system=@old.txt --head system=@new.txt',
  'compare --model m --system @new.txt --base snapshot=perf.json',
  'compare before.json after.json',
])
  .option('--base <option=value>', 'what the base overrides, or snapshot=FILE; repeatable', collect)
  .option('--head <option=value>', 'what the head overrides; repeatable', collect)
  .option('--several-changes', 'allow sides that differ in more than one option')
  .addOption(
    new Option('--inconclusive <what>', 'what an undecided metric does (default: pass)').choices(['pass', 'fail']),
  )
  .action(exitWith((base, head, flags) => (base ? compareSavedCommand(base, head, flags) : compareCommand(flags))))
addMeasuringFlags(compare, [...FLAG_GROUPS.pairs, 'concurrency'])

const rank = addCommand('rank', 'rank models, quantizations or servers, and name the winner', [
  'rank --variant Q8:model=m:q8_0 --variant Q4:model=m:q4_0 --html ranking.html',
  'rank --model m --variant Ollama --variant llama:provider=llamacpp,url=http://127.0.0.1:8080',
])
  .option('--variant <name:option=value,…>', 'a name, and what it overrides; give two or more', collect)
  .option('--vary <option=a,b,c>', 'rank them at each of these values', once('--vary'))
  .option('--budget <limit>', `${BUDGET_HELP}. A variant that breaks it cannot win`, collect)
  .option('--runs <n>', 'the number of rounds (default: until it is decided)', number)
addMeasuringFlags(rank.action(exitWith(rankCommand)), ['by', 'tolerance', 'maxTimeMs', 'concurrency'])

const sweep = addCommand('sweep', 'measure each value of one option', [
  'sweep --model m --vary contextLength=2048,8192',
  "sweep --model m --vary rate=1,2,4 --budget 'ttftMs.p95<=1s'",
])
  .option('--vary <option=a,b,c>', 'the option, and its values', once('--vary'))
  .option('--budget <limit>', `${BUDGET_HELP}. Over concurrency or rate, finds the highest that meets it`, collect)
addMeasuringFlags(sweep.action(exitWith(sweepCommand)), FLAG_GROUPS.load)

const capacity = addCommand('capacity', 'search for the highest load that meets a budget', [
  "capacity --model m --rate 1,64 --budget 'ttftMs.p95<=1s'",
])
  .option('--rate <low,high>', 'the range to search, in calls a second', range)
  .option('--concurrency <low,high>', 'the range to search, in streams', range)
  .requiredOption('--budget <limit>', BUDGET_HELP, collect)
addMeasuringFlags(capacity.action(exitWith(capacityCommand)), FLAG_GROUPS.size)

const calibrate = addCommand('calibrate', 'compare a model with itself, to see how noisy this machine is', [
  'calibrate --model qwen2.5:7b --max-tokens 32',
])
addMeasuringFlags(calibrate.action(exitWith(calibrateCommand)), FLAG_GROUPS.pairs)

const profileHelp = 'measure a server for about a minute, and save the profile with which the fake daemon is its twin'
const profile = addCommand('profile', profileHelp, ['profile --model qwen2.5:7b --out qwen.profile.json'])
  .requiredOption('--out <file>', 'where to save it')
  .option('--no-lock', 'do not take turns with other measurements of the server')
addFlags(profile.action(exitWith(profileCommand)), flagsFor(['maxPromptTokens', ...FIT_OPTIONS]))

addCommand('serve', 'run the fake daemon on a loopback port, for clients in any language', [
  'serve --port 11500 --recording speed.json',
  `serve --faults '[{"type":"rate-limit","every":3}]'`,
])
  .option('--port <n>', '(default: a free one)', number)
  .option(
    '--profile <json|file>',
    `a fitted profile's file, or fields such as tokPerSec and ttftMs (default: ${JSON.stringify(DEFAULT_PROFILE)})`,
    (value) => (/^\s*[{@]/.test(value) ? json(value) : value),
  )
  .option('--replies <json|file>', 'a list of { when, text | json | toolCalls }', (value) =>
    json(/^\s*[[{@]/.test(value) ? value : `@${value}`),
  )
  .option('--recording <file>', "serve a recording's calls")
  .option('--finals <file>', "serve Ollama's final objects")
  .option('--model <name>', 'the one model that exists')
  .option('--speed <n>', '1 is the true pace, Infinity instant (default: 1)', number)
  .option('--faults <json|@file>', 'a list of faults of type rate-limit, throttle, stall, error or drop', json)
  .action(exitWith(serveCommand))

addCommand('diff <ref>', "compare the working tree's call snapshots with those at the merge base of a git ref", [
  'diff origin/main --markdown diff.md --per-month 300000',
  'diff origin/main --fail-above 20%',
])
  .option('--markdown <file>', 'write a comment for a pull request')
  .option('--per-month <runs>', 'also show the cost of this many runs of each test', number)
  .option('--fail-above <share>', "exit with 1 if a test's cost, or without a price its size, grew by more", number)
  .option('--prices <json|@file>', 'USD per million tokens, by model: {"mine":{"input":3,"output":15}}', json)
  .action(exitWith(diffCommand))

const report = addCommand('report <files...>', 'render saved results, recordings, baselines or final objects', [
  'report result.json --html report.html',
])
  .option('--budget <limit>', BUDGET_HELP, collect)
  .option('--model <name>', "keep one model's calls, where final objects have several")
addReportFlags(report.action(exitWith(reportCommand)))

const merge = addCommand('merge <files...>', 'pool the saved results of all the shards of one measurement', [
  "merge shard-*.json --budget 'ttftMs.p95<=1s' --json all.json",
])
addReportFlags(merge.option('--budget <limit>', BUDGET_HELP, collect).action(exitWith(mergeCommand)))

// A reader such as `head` may close the pipe early. The report files must still be written.
process.stdout.on('error', () => {})

try {
  // Accept the library's camelCase option names too, such as --maxTokens.
  await program.parseAsync(process.argv.map((argument) => argument.replace(/^--[a-z]+[A-Z][a-zA-Z]*(?==|$)/, kebab)))
} catch (error) {
  if (error instanceof InferenceBudgetError) process.stderr.write(`error: ${messageOf(error)}\n`)
  else if (!(error instanceof CommanderError)) console.error(error)
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? EXIT.ok : EXIT.setupFault
}
