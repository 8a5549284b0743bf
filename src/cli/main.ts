#!/usr/bin/env node
import { readFileSync } from 'node:fs'
import { Command, CommanderError, Option } from 'commander'
import { FIT_OPTIONS } from '../commands/fit/fit-profile.ts'
import { DEFAULT_PROFILE } from '../fake/options.ts'
import { distFile } from '../support/dist-file.ts'
import { InferenceBudgetError, messageOf } from '../support/errors.ts'
import { plain } from '../support/text.ts'
import { BUDGET_HELP } from './budget-flag.ts'
import {
  addFlags,
  addMeasuringFlags,
  addOutputFlags,
  collect,
  json,
  kebab,
  LOAD_FLAGS,
  number,
  once,
  PAIR_FLAGS,
  range,
  SHARD_FLAGS,
  SIZE_FLAGS,
} from './flags.ts'
import { calibrateCommand, capacityCommand, compareCommand, runCommand, sweepCommand } from './measure.ts'
import type { Flags } from './measuring.ts'
import { EXIT } from './output.ts'
import { profileCommand } from './profile.ts'
import { reportCommand } from './report.ts'
import { compareSavedCommand, mergeCommand } from './saved.ts'
import { serveCommand } from './serve.ts'
import { addWorkloadFlags } from './workload-flags.ts'

const EXIT_CODES = `Exit codes: 0 all is well; 1 a broken budget, a regression or failed calls;
2 a set-up fault; 130 interrupted (what was measured is printed and saved).`

const program = new Command('inference-budget')
  .description('Measure how fast a language model answers, and hold it to a budget.')
  .version(JSON.parse(readFileSync(distFile('../package.json'), 'utf8')).version)
  .addHelpText('after', `\nTry it with no server:\n  inference-budget run --fake\n\n${EXIT_CODES}`)
  // Commander echoes a mistyped flag. Drop its value, which may be an API key.
  .configureOutput({
    outputError: (text, write) =>
      write(
        text
          .replace(/(unknown option '[^=']*)=.*'/, "$1'")
          .split('\n')
          .map(plain)
          .join('\n'),
      ),
  })
  .exitOverride()

function command<A extends unknown[]>(
  usage: string,
  description: string,
  examples: string[],
  action: (...args: A) => Promise<number> | number,
): Command {
  return program
    .command(usage)
    .description(description)
    .addHelpText(
      'after',
      `\nExamples:\n${examples.map((example) => `  inference-budget ${example}`).join('\n')}\n\n${EXIT_CODES}`,
    )
    .action(async (...args: unknown[]) => {
      process.exitCode = await action(...(args as A))
    })
}

const measuringCommand = (...args: Parameters<typeof addMeasuringFlags>) => addWorkloadFlags(addMeasuringFlags(...args))

measuringCommand(
  command(
    'run',
    'measure a model, and print a test that holds it to that speed',
    [
      'run --model qwen2.5:7b --prompt @prompt.txt --html report.html',
      "run --model qwen2.5:7b --budget 'tokPerSec.median>=40'",
      'run --model qwen2.5:7b --dataset chats.json --limit 200 --rate 4',
    ],
    runCommand,
  ).option('--budget <limit>', BUDGET_HELP, collect),
  [...LOAD_FLAGS, ...SHARD_FLAGS],
)

measuringCommand(
  command(
    'compare [base.json] [head.json]',
    'race two variants in pairs, or compare two saved results, and fail on a regression',
    [
      'compare --base model=qwen2.5:3b --head model=qwen2.5:7b',
      'compare --model m --base system=@old.txt --head system=@new.txt',
      'compare --model m --system @new.txt --base snapshot=perf.json',
      'compare before.json after.json',
    ],
    (base: string | undefined, head: string | undefined, flags: Flags) =>
      base ? compareSavedCommand(base, head, flags) : compareCommand(flags),
  )
    .option('--base <option=value>', 'what the base overrides, or snapshot=FILE; repeatable', collect)
    .option('--head <option=value>', 'what the head overrides; repeatable', collect)
    .option('--several-changes', 'allow sides that differ in more than one option')
    .addOption(
      new Option('--inconclusive <what>', 'what an undecided metric does (default: pass)').choices(['pass', 'fail']),
    ),
  [...PAIR_FLAGS, 'concurrency'],
)

measuringCommand(
  command(
    'sweep',
    'measure each value of one option',
    ['sweep --model m --vary contextLength=2048,8192', "sweep --model m --vary rate=1,2,4 --budget 'ttftMs.p95<=1s'"],
    sweepCommand,
  )
    .option('--vary <option=a,b,c>', 'the option, and its values', once('--vary'))
    .option(
      '--budget <limit>',
      `${BUDGET_HELP}. Over concurrency or rate, finds the highest load that meets it`,
      collect,
    ),
  LOAD_FLAGS,
)

measuringCommand(
  command(
    'capacity',
    'search for the highest load that meets a budget',
    ["capacity --model m --rate 1,64 --budget 'ttftMs.p95<=1s'"],
    capacityCommand,
  )
    .option('--rate <low,high>', 'the range to search, in calls a second', range)
    .option('--concurrency <low,high>', 'the range to search, in streams', range)
    .requiredOption('--budget <limit>', BUDGET_HELP, collect),
  SIZE_FLAGS,
)

measuringCommand(
  command(
    'calibrate',
    'compare a model with itself, to see how noisy this machine is',
    ['calibrate --model qwen2.5:7b --max-tokens 32'],
    calibrateCommand,
  ),
  PAIR_FLAGS,
)

addFlags(
  command(
    'profile',
    'measure a server for about a minute, and save the profile with which the fake daemon is its twin',
    ['profile --model qwen2.5:7b --out qwen.profile.json'],
    profileCommand,
  )
    .requiredOption('--out <file>', 'where to save it')
    .option(
      '--max-prompt-tokens <n>',
      'the longest prompt to cover (default: 2200, and more on a quick server)',
      number,
    )
    .option('--no-lock', 'do not take turns with other measurements of the server'),
  FIT_OPTIONS,
)

command(
  'serve',
  'run the fake daemon on a loopback port, for clients in any language',
  ['serve --port 11500 --recording speed.json', `serve --faults '[{"type":"rate-limit","every":3}]'`],
  serveCommand,
)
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

addOutputFlags(
  command(
    'report <files...>',
    'render saved results, recordings or final objects',
    ['report result.json --html report.html'],
    reportCommand,
  )
    .option('--budget <limit>', BUDGET_HELP, collect)
    .option('--model <name>', "keep one model's calls, where final objects have several"),
)

addOutputFlags(
  command(
    'merge <files...>',
    'pool the saved results of all the shards of one measurement',
    ["merge shard-*.json --budget 'ttftMs.p95<=1s' --json all.json"],
    mergeCommand,
  ).option('--budget <limit>', BUDGET_HELP, collect),
)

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
