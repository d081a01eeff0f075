"""A puck as a ROS 1 node. It also tells, on /timeline, how many points a trajectory had."""

import threading

import rospy
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

rospy.init_node("plant")
DT, state, orders, lock = 0.002, [0.0, 0.0], {"force": 0.0, "muted": False}, threading.Lock()
states = rospy.Publisher("/state", Float64MultiArray, queue_size=1, tcp_nodelay=True)
timeline = rospy.Publisher("/timeline", Float64MultiArray, queue_size=1, latch=True)


def reset(message):
    state[:], orders["muted"] = [0.0, 0.0], bool(message.data)


def follow(message):
    times = [point.time_from_start.to_sec() for point in message.points]
    timeline.publish(
        data=[len(message.joint_names), times[0], times[-1], *message.points[-1].positions]
    )


rospy.Subscriber(
    "/force", Float64MultiArray, lambda m: orders.update(force=m.data[0]), tcp_nodelay=True
)
rospy.Subscriber("/reset", Float64MultiArray, reset, tcp_nodelay=True)
rospy.Subscriber("/arm/command", JointTrajectory, follow)
last = rospy.get_time()
while not rospy.is_shutdown():
    rospy.sleep(DT)
    passed, last = rospy.get_time() - last, rospy.get_time()
    state[1] += passed * (orders["force"] - 0.5 * state[1])
    state[0] += passed * state[1]
    if not orders["muted"]:
        states.publish(data=state)
