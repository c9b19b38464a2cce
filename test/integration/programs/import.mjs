import * as tf from "tensorloom";
import { doJob } from "./job.mjs";

doJob(tf, ...JSON.parse(process.argv[2])).then((result) => console.log(JSON.stringify(result)));
