// All cases share one browser, since starting one takes longer than most of them.
import "./page_cases.js";
import "./report_cases.js";
import "./picture_cases.js";
import "./speedscope_cases.js";
