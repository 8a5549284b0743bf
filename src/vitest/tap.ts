// The first set-up file. It installs the tap before a user's set-up file can create a client.
import { tapFetch } from '../transport/tap/fetch.ts'
import { firstEnvironment } from './relaunch.ts'

tapFetch()
firstEnvironment()
